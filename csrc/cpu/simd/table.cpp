// Puts together the table of the instruction set being compiled.
#include "cpu/simd/layers.h"
#include "cpu/simd/products.h"

namespace tg::simd::TG_ISA {

template <class T>
void install_sparse(LayerLoops<T>& loops);
void install_rounded_products(Table& table);
void install_tiny_products(Table& table);
void install_quantized(Table& table);

namespace {

template <class T>
void install_layers(Loops<T>& loops) {
  static LayerLoops<T> layers;
  install_gathered_products(layers);
  install_windows(layers);
  install_batch_norm(layers);
  install_cells(layers);
  install_sparse(layers);
  loops.layers = &layers;
}

}  // namespace

void install(Table& table) {  // NOLINT(misc-use-internal-linkage): cpu/isa.cpp declares it for each set
  table.vector_bytes = kVectorBytes;
  table.tile_vectors = kTileVectors;
  install_elementwise(table);
  install_quick_forms(table);
  install_moves(table);
  install_conversions(table);
  install_reductions(table);
  install_products(table);
  install_tiny_products(table);
  install_row_products(table);
  install_pairs(table);
  install_rounded_products(table);
  install_gathered_products(table.pairs);
  install_winograd(table);
  install_fourier(table);
  install_resampling(table);
  install_grids(table);
  install_quantized(table);
  install_matrices(table);
  install_softmax(table);
  install_norms(table);
  install_attention(table);
  install_random(table);
  install_optimizers(table);
  install_layers(table.f32);
  install_layers(table.f64);
}

}  // namespace tg::simd::TG_ISA
