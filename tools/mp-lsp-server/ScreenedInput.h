// Keeps from upstream's server the documents that would crash it.

#ifndef MP_TOOLS_MP_LSP_SERVER_SCREENEDINPUT_H
#define MP_TOOLS_MP_LSP_SERVER_SCREENEDINPUT_H

namespace mlir::mp {

/// Replaces `stdin` by a stream of the same messages, in which each document
/// that `screenSource` refuses is empty. The client gets a diagnostic for it.
void screenStandardInput();

} // namespace mlir::mp

#endif // MP_TOOLS_MP_LSP_SERVER_SCREENEDINPUT_H
