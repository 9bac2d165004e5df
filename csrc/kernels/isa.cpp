#include "kernels/isa.h"

#include <atomic>
#include <cstdlib>

#include "core/error.h"

namespace tg::simd {
namespace baseline {
void install(Table& table);
}
#ifdef __x86_64__
namespace avx2 {
void install(Table& table);
}
namespace avx512 {
void install(Table& table);
}
#endif
}  // namespace tg::simd

namespace tg::kernels {
namespace {

const std::vector<simd::Table>& runnable_tables() {
  static const auto* const tables = [] {
    auto* found = new std::vector<simd::Table>;
    const auto add = [&](const char* name, void (*install)(simd::Table&)) {
      found->emplace_back().name = name;
      install(found->back());
    };
    add("baseline", simd::baseline::install);
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) add("avx2", simd::avx2::install);
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
      add("avx512", simd::avx512::install);
    }
#endif
    return found;
  }();
  return *tables;
}

const simd::Table& table_named(std::string_view name) {
  std::string names;
  for (const simd::Table& table : runnable_tables()) {
    if (name == table.name) return table;
    names += concat(names.empty() ? "" : ", ", table.name);
  }
  fail<ErrorKind::Value>("TAPEGRAD_ISA: this CPU runs ", names, ", but not '", name, "'");
}

std::atomic<const simd::Table*> chosen{nullptr};

[[gnu::noinline]] const simd::Table& choose_default() {
  const char* forced = std::getenv("TAPEGRAD_ISA");
  chosen = forced && *forced != '\0' ? &table_named(forced) : &runnable_tables().back();
  return *chosen;
}

}  // namespace

std::vector<std::string> available_isas() {
  std::vector<std::string> names;
  for (const simd::Table& table : runnable_tables()) names.emplace_back(table.name);
  return names;
}

void select_isa(std::string_view name) { chosen = &table_named(name); }

const simd::Table& simd_table() {
  const simd::Table* table = chosen.load(std::memory_order_acquire);
  return table ? *table : choose_default();
}

}  // namespace tg::kernels
