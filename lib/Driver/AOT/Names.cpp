#include "Names.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace mlir::mp;

/// The keywords of C and C++, and the lower-case macros and type names of
/// compilers and libc that take no arguments.
static bool isReserved(StringRef name) {
  constexpr StringLiteral kWords =
      "alignas alignof and and_eq asm auto bitand bitor bool break case catch "
      "char class co_await co_return co_yield compl complex concept const "
      "const_cast consteval constexpr constinit continue contract_assert "
      "decltype default delete do double dynamic_cast else enum errno explicit "
      "export extern false float for friend goto h_errno if imaginary inline "
      "int linux long math_errhandling mutable namespace new noexcept noreturn "
      "not not_eq nullptr operator or or_eq private protected public register "
      "reinterpret_cast requires restrict return short signed sizeof "
      "st_atime st_ctime st_mtime static static_assert static_cast stderr "
      "stdin stdout struct switch template this thread_local throw true try "
      "typedef typeid typename typeof typeof_unqual union unix unsigned using "
      "virtual void volatile while xor xor_eq "
      "char8_t char16_t char32_t wchar_t size_t ptrdiff_t int8_t int16_t "
      "int32_t int64_t uint8_t uint16_t uint32_t uint64_t";
  return is_contained(split(kWords, ' '), name);
}

std::string aot::sanitize(StringRef text) {
  std::string name;
  for (char c : text)
    if (isAlnum(c))
      name += c;
    else if (!name.empty() && name.back() != '_')
      name += '_';
  return StringRef(name).rtrim('_').str();
}

std::string aot::escapeForComment(StringRef text) {
  std::string escaped;
  for (char c : text)
    // Two question marks could start a trigraph.
    if (isPrint(c) && c != '*' && c != '\\' &&
        (c != '?' || !escaped.ends_with('?')))
      escaped += c;
    else
      escaped += "\\" + toHex(StringRef(&c, 1));
  return escaped;
}

std::string aot::Scope::claim(StringRef wanted, ArrayRef<StringRef> suffixes) {
  auto isFree = [&](const std::string &name) {
    return !isReserved(name) && !taken.contains(name) &&
           none_of(suffixes, [&](StringRef suffix) {
             return taken.contains(name + suffix.str());
           });
  };
  std::string name = wanted.str();
  for (int number = 2; !isFree(name); ++number)
    name = (wanted + "_" + Twine(number)).str();
  reserve(name);
  for (StringRef suffix : suffixes)
    reserve(name + suffix.str());
  return name;
}
