# The raw text that scripts/generate_docs.py turns into ops.md and passes.md.
mp_tablegen(../include/mp/Dialect/MP/IR/MPOps.td ops.md -gen-dialect-doc -dialect=mp)

set(headers ${PROJECT_SOURCE_DIR}/include/mp)
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${headers} ${headers}/Passes.td)
foreach(file IN LISTS files)
  mp_tablegen(../include/mp/${file} ${file}.md -gen-pass-doc)
endforeach()
