// mlir-lsp-server with the mp dialect.

#include "ScreenedInput.h"
#include "mp/Driver/Memory.h"
#include "mp/Pipelines/Pipelines.h"

#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"

int main(int argc, char **argv) {
  mlir::mp::exitWhenOutOfMemory("mp-lsp-server");
  mlir::mp::screenStandardInput();
  mlir::DialectRegistry registry;
  mlir::mp::registerSourceDialects(registry);
  return mlir::failed(mlir::MlirLspServerMain(argc, argv, registry));
}
