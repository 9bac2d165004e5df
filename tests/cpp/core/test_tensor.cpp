#include "check.h"
#include "core/allocator.h"

namespace tg::test {

TEST(small_vector_spills_to_the_heap_and_moves) {
  SmallVector<std::string, 2> words{"a", "b"};
  words.push_back("d");
  words.insert(2, "c");
  words.erase(0);
  const SmallVector<std::string, 2> moved = std::move(words);
  CHECK(moved == SmallVector<std::string, 2>{"b", "c", "d"});
  Shape long_shape(9, 2);
  long_shape = Shape{1, 2};
  CHECK(long_shape + Shape{3} == Shape{1, 2, 3} && long_shape.at(-1) == 2);
}

TEST(sizes_that_cannot_exist_are_refused) {
  CHECK_FAILS("negative", Tensor::empty({2, -1}, DType::Float32));
  CHECK_FAILS("too many elements", Tensor::empty({1LL << 40, 1LL << 40}, DType::Float32));
  CHECK_FAILS("too many elements", Tensor::empty({0, 1LL << 40, 1LL << 40}, DType::Float32));
  CHECK_FAILS("at most 64", Tensor::empty(Shape(65, 1), DType::Float32));
  CHECK_FAILS("out of memory", Tensor::empty({1LL << 55}, DType::Float32));
}

TEST(views_share_storage_and_its_version) {
  const Tensor matrix = values({0, 1, 2, 3, 4, 5}, {2, 3}).value();
  const Tensor column = matrix.selected(1, 2);
  CHECK(elements_of(column) == std::vector<double>{2, 5});
  CHECK(elements_of(matrix.transposed().narrowed(0, 1, 1)) == std::vector<double>{1, 4});
  column.storage().note_write("test");
  CHECK(matrix.storage().version() == 1 && column.may_overlap(matrix));
  CHECK(!matrix.selected(0, 0).may_overlap(matrix.selected(0, 1)));
}

TEST(reshaping_keeps_strides_where_it_can) {
  const Tensor block = Tensor::empty({2, 3, 4}, DType::Float32);
  CHECK(block.narrowed(2, 0, 2).viewed({6, 2}).strides() == Strides{4, 1});
  CHECK(!block.narrowed(2, 0, 2).viewed({12}));
  CHECK(!block.transposed().viewed({2, 12}));
  CHECK(block.transposed().viewed({2, 2, 2, 3}).strides() == Strides{12, 2, 1, 4});
  CHECK(block.transposed().is_dense() && !block.narrowed(2, 0, 2).is_dense());
}

TEST(overlap_is_exact) {
  CHECK(overlaps_itself({2, 3}, {0, 1}) && overlaps_itself({3, 2}, {1, 1}) &&
        overlaps_itself({3, 2}, {2, 4}));
  CHECK(!overlaps_itself({3, 2}, {2, 3}) && !overlaps_itself({2, 3}, {-3, 1}) &&
        !overlaps_itself({0, 3}, {0, 0}));
}

TEST(numbers_and_single_values_yield_in_promotion) {
  using enum DType;
  const auto vector = [](DType dtype) { return Tensor::empty({2}, dtype); };
  const auto single = [](DType dtype) { return Tensor::empty({}, dtype); };
  CHECK(result_dtype(vector(Float16), single(Float64)) == Float16);
  CHECK(result_dtype(vector(Float16), vector(Float64)) == Float64);
  CHECK(result_dtype(vector(Int8), Tensor::number(0.5)) == Float32);
  CHECK(result_dtype(vector(Int8), single(Float64)) == Float64);
  CHECK(result_dtype(vector(UInt8), vector(Int8)) == Int16);
  CHECK(result_dtype(vector(Float16), vector(BFloat16)) == Float32);
  CHECK(result_dtype(vector(Float64), Tensor::number(Complex())) == Complex128);
  CHECK(result_dtype(vector(Bool), Tensor::number<int64_t>(1)) == Int64);
}

TEST(the_allocator_reuses_blocks_and_stays_bounded) {
  const int64_t before = memory_stats().in_use;
  void* block = allocate(1 << 20);
  CHECK(reinterpret_cast<uintptr_t>(block) % 64 == 0 && memory_stats().in_use == before + (1 << 20));
  deallocate(block, 1 << 20);
  for (size_t bytes = 1 << 20; bytes < 32 << 20; bytes += bytes / 16) deallocate(allocate(bytes), bytes);
  CHECK(memory_stats().in_use == before && memory_stats().cached < 64 << 20);
  release_cached_memory();
  CHECK(memory_stats().cached == 0);
}

}  // namespace tg::test
