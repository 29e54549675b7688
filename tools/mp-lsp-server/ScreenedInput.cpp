// The server has one thread, and reads on only when it has answered a message.
// So what this stream writes to the client falls between the server's messages.

#include "ScreenedInput.h"

#include "mp/Driver/Files.h"

#include "mlir/Support/ToolUtilities.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/LSP/Transport.h"

using namespace llvm;
using namespace llvm::lsp;

/// One of the server's own, which exist once it reads.
template <typename T>
static T getOption(StringRef name) {
  return *static_cast<cl::opt<T> *>(cl::getRegisteredOptions().at(name));
}

static Error screenFile(StringRef uri) {
  std::optional<URIForFile> path = expectedToOptional(URIForFile::fromURI(uri));
  auto file = MemoryBuffer::getFile(path ? path->file() : "");
  return file ? mlir::mp::screenSource((*file)->getBuffer()) : Error::success();
}

namespace {
class ScreenedInput {
public:
  explicit ScreenedInput(FILE *original) : original(original) {}

  /// Gives no more than the rest of one message.
  ssize_t read(char *buffer, size_t size) {
    while (unread.empty())
      if (!takeMessage())
        return ferror(original) ? -1 : 0;
    size = std::min(size, unread.size());
    llvm::copy(unread.take_front(size), buffer);
    unread = unread.drop_front(size);
    return static_cast<ssize_t>(size);
  }

private:
  bool takeMessage() {
    // This replaces what the server has said of the empty document.
    if (refusal)
      toClient().notify("textDocument/publishDiagnostics",
                        *std::exchange(refusal, std::nullopt));
    if (feof(original) || ferror(original))
      return false;
    auto style = getOption<JSONStreamStyle>("input-style");
    std::string text;
    if (failed(JSONTransportInputOverFile(original, style).readMessage(text)) ||
        !screen(text))
      return true;
    message = style == Delimited
                  ? text + "\n" + mlir::kDefaultSplitMarker + "\n"
                  : formatv("Content-Length: {0}\r\n\r\n{1}", text.size(), text)
                        .str();
    unread = message;
    return true;
  }

  /// Returns whether the server gets the message. It reports malformed ones.
  bool screen(std::string &text) {
    json::Value value = expectedToOptional(json::parse(text)).value_or(nullptr);
    json::Object *request = value.getAsObject();
    json::Object *params = request ? request->getObject("params") : nullptr;
    if (!params)
      return true;
    std::optional<StringRef> method = request->getString("method");
    if (method == "mlir/convertFromBytecode") {
      Error fault = screenFile(params->getString("uri").value_or(""));
      if (!fault)
        return true;
      toClient().reply((*request)["id"],
                       make_error<LSPError>(explain(std::move(fault)),
                                            ErrorCode::RequestFailed));
      return false;
    }
    json::Object *document = params->getObject("textDocument");
    if (document && method == "textDocument/didOpen")
      screenText(*document, document);
    // The server asks for whole texts, and takes a change for one even if it
    // has a range.
    json::Array *changes = params->getArray("contentChanges");
    if (document && changes && changes->size() == 1)
      screenText(*document, changes->front().getAsObject());
    if (refusal)
      text = formatv("{0}", value);
    return true;
  }

  void screenText(json::Object &document, json::Object *contents) {
    Error fault = mlir::mp::screenSource(
        contents ? contents->getString("text").value_or("") : "",
        mlir::kDefaultSplitMarker);
    if (!fault)
      return;
    (*contents)["text"] = "";
    Diagnostic diagnostic;
    diagnostic.severity = DiagnosticSeverity::Error;
    diagnostic.source = "mp";
    diagnostic.message = explain(std::move(fault));
    refusal = json::Object{{"diagnostics", json::Array{diagnostic}}};
    for (StringRef key : {"uri", "version"})
      if (json::Value *field = document.get(key))
        (*refusal)[key] = *field;
  }

  static std::string explain(Error fault) {
    return "cannot read this document: " + toString(std::move(fault));
  }

  JSONTransport toClient() {
    return {original, outs(), Standard, getOption<bool>("pretty")};
  }

  FILE *original;
  std::string message;
  StringRef unread;
  std::optional<json::Object> refusal;
};
} // namespace

void mlir::mp::screenStandardInput() {
  static ScreenedInput input(stdin);
  cookie_io_functions_t functions = {};
  functions.read = [](void *, char *buffer, size_t size) {
    return input.read(buffer, size);
  };
  if (FILE *screened = fopencookie(nullptr, "r", functions))
    stdin = screened;
}
