// Puts together the table of the instruction set being compiled.
#include "kernels/simd/vec.h"

namespace tg::simd::TG_ISA {

void install(Table& table) {  // NOLINT(misc-use-internal-linkage): kernels/isa.cpp declares it for each set
  table.vector_bytes = kVectorBytes;
  install_elementwise(table);
  install_conversions(table);
  install_reductions(table);
  install_products(table);
  install_softmax(table);
  install_norms(table);
  install_attention(table);
  install_random(table);
  install_optimizers(table);
}

}  // namespace tg::simd::TG_ISA
