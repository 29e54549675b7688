// MLIR's SourceMgrDiagnosticHandler does not serve here: it opens any file that
// a location names, and quotes lines that may hold megabytes of weights.

#include "Diagnostics.h"

#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Location.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

using namespace mlir;

constexpr size_t kMaxMessageBytes = 1500;
constexpr size_t kMaxQuotedColumns = 200;
constexpr size_t kMaxNotes = 8;

std::string mp::abridge(StringRef text) {
  std::string result = text.size() <= kMaxMessageBytes
                           ? text.str()
                           : (text.take_front(kMaxMessageBytes / 2) + " ... " +
                              text.take_back(kMaxMessageBytes / 2))
                                 .str();
  llvm::replace(result, '\0', ' ');
  return llvm::json::isUTF8(result) ? result : llvm::json::fixUTF8(result);
}

/// Prints the line that `location` points into, and a caret below it.
static void quoteSource(raw_ostream &os, FileLineColLoc location,
                        StringRef rest) {
  if (location.getLine() == 0 || location.getColumn() == 0)
    return;
  for (unsigned i = 1; i < location.getLine() && !rest.empty(); ++i)
    rest = rest.split('\n').second;
  StringRef line = rest.split('\n').first;
  size_t column = location.getColumn() - 1;
  if (line.empty() || column > std::min(line.size(), kMaxQuotedColumns))
    return;
  std::string shown = line.take_front(kMaxQuotedColumns).str();
  llvm::replace(shown, '\t', ' ');
  if (!llvm::all_of(shown, llvm::isPrint))
    return;
  os << '\n' << shown << (shown.size() < line.size() ? " ...\n" : "\n");
  os.indent(column) << '^';
}

static void print(raw_ostream &os, const Diagnostic &diagnostic, StringRef kind,
                  StringRef lines, const mp::CompileOptions &options) {
  auto location = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>();
  StringRef ownName = options.sourceName, folder = options.sourceFolder;
  StringRef name = location ? location.getFilename().strref() : ownName;
  os << mp::abridge(((name == ownName ? folder : "") + name).str());
  if (location && location.getLine() != 0)
    os << ':' << location.getLine() << ':' << location.getColumn();
  os << ": " << kind << ": " << mp::abridge(diagnostic.str());
  if (location && name == ownName)
    quoteSource(os, location, lines);
}

static std::pair<MpSeverity, StringRef> classify(DiagnosticSeverity severity) {
  if (severity == DiagnosticSeverity::Error)
    return {MP_SEVERITY_ERROR, "error"};
  if (severity == DiagnosticSeverity::Warning)
    return {MP_SEVERITY_WARNING, "warning"};
  return {MP_SEVERITY_REMARK, "remark"};
}

void mp::routeDiagnostics(MLIRContext &context, StringRef source,
                          const CompileOptions &options) {
  // The quoted line shows the op as its author wrote it.
  context.printOpOnDiagnostic(false);
  // One column more than is quoted shows that a line goes on.
  std::string lines;
  for (StringRef line : llvm::split(source, '\n'))
    lines.append(line.rtrim().take_front(kMaxQuotedColumns + 1)) += '\n';
  context.getDiagEngine().registerHandler(
      [lines = std::move(lines), options](Diagnostic &diagnostic) {
        auto [severity, kind] = classify(diagnostic.getSeverity());
        std::string text;
        llvm::raw_string_ostream os(text);
        print(os, diagnostic, kind, lines, options);
        for (auto [index, note] : llvm::enumerate(diagnostic.getNotes()))
          if (index < kMaxNotes)
            print(os << '\n', note, "note", lines, options);
        options.diagnose(severity, text);
      });
}
