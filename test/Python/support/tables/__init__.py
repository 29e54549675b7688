"""Facts that the tests check and the docs show.

scripts/generate_docs.py copies each module's TABLE into the docs. It does so without a built
package, so these modules import only the standard library.
"""
