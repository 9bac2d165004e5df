#include "cpu/isa.h"

#include <atomic>
#include <cstdlib>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "core/error.h"
#include "core/system.h"
#include "cpu/simd/rounded/loops.h"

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
void install_amx(Table& table);
}  // namespace avx512
#endif

// The first answer stands, since it decides how operands are packed.
bool may_use_amx() {
  enum Answer : uint8_t { kUnknown, kNo, kYes };
  static std::atomic<Answer> answer{kUnknown};
  if (Answer known = answer; known == kUnknown)
    answer.compare_exchange_strong(known, request_amx() ? kYes : kNo);
  return answer == kYes;
}
}  // namespace tg::simd

namespace tg::kernels::cpu {
namespace {

simd::Table installed(const char* name, void (*install)(simd::Table&)) {
  simd::Table table{.name = name};
  install(table);
  return table;
}

simd::Table with_pairs(const char* name, simd::Table table) {
  table.name = name;
  table.multiplies_pairs = true;
  return table;
}

#ifdef __x86_64__
// Not every compiler's __builtin_cpu_supports knows it.
bool has_avx_vnni() {
  unsigned words[4] = {};
  return __get_cpuid_count(7, 1, words, words + 1, words + 2, words + 3) != 0 && (words[0] & 1 << 4) != 0;
}

// Its registers, and its products of bfloat16 and of bytes.
bool has_amx() {
  constexpr unsigned kParts = 1 << 22 | 1 << 24 | 1 << 25;
  unsigned words[4] = {};
  return __get_cpuid_count(7, 0, words, words + 1, words + 2, words + 3) != 0 &&
         (words[3] & kParts) == kParts && __builtin_cpu_supports("avx512vnni") &&
         __builtin_cpu_supports("avx512bf16");
}

// These start one vpmaddwd in a cycle, which does no more than their two FMAs.
bool has_one_integer_multiplier() {
  return __builtin_cpu_is("haswell") || __builtin_cpu_is("broadwell") || __builtin_cpu_is("amdfam15h") ||
         __builtin_cpu_is("amdfam17h");
}

simd::Table avx2_table(bool with_vnni) {
  simd::Table table = installed(with_vnni ? "avx2_vnni" : "avx2", simd::avx2::install);
  if (!with_vnni) table.rounded.by_vnni = nullptr;
  if (has_one_integer_multiplier()) table.rounded.by_multiply_add = nullptr;
  return table;
}
#endif

// From the slowest to the fastest.
std::vector<simd::Table> find_tables() {
  std::vector<simd::Table> tables{installed("baseline", simd::baseline::install)};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    tables.push_back(avx2_table(false));
    if (has_avx_vnni()) tables.push_back(avx2_table(true));
  }
#endif
  tables.insert(tables.begin(), with_pairs("emulated_bf16", tables.back()));
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
    tables.push_back(installed("avx512", simd::avx512::install));
    // Without VNNI, the multiplication and the addition share the two ports that the FMAs have.
    if (!__builtin_cpu_supports("avx512vnni")) tables.back().rounded.by_vnni = nullptr;
    // The BF16 product has twice the peak of float32 on AMD's cores, but half of it on Intel's.
    if (__builtin_cpu_supports("avx512bf16"))
      tables.insert(tables.end() - (__builtin_cpu_is("amd") ? 0 : 1),
                    with_pairs("avx512_bf16", tables.back()));
  }
#endif
  for (simd::Table& table : tables) {
    if (!table.multiplies_pairs) table.rounded.by_bfloat16 = nullptr;
  }
#ifdef __x86_64__
  if (std::string_view(tables.back().name) == "avx512" && has_amx()) {
    tables.push_back(tables.back());
    tables.back().name = "amx";
    simd::avx512::install_amx(tables.back());
  }
#endif
  return tables;
}

const std::vector<simd::Table>& runnable_tables() {
  static const auto* const tables = new std::vector<simd::Table>(find_tables());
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

}  // namespace tg::kernels::cpu
