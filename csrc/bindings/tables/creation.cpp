// Rows for making tensors, random ones too.

#include "ops/shape/creation.h"
#include "autograd/write.h"
#include "bindings/exchange/data.h"
#include "bindings/exchange/numpy.h"
#include "bindings/memory_format.h"
#include "bindings/module.h"
#include "bindings/whole_numbers.h"
#include "ops/elementwise/functions.h"
#include "ops/elementwise/spacing.h"
#include "ops/random/gamma.h"

namespace tg::python {
namespace {

using Source = const std::optional<Generator>&;

constexpr unsigned kMaker = kFunction | kFactory;

Generator for_factory(Source given) { return Generator::on(default_device, given); }
Generator beside(In x, Source given) { return Generator::on(x.device(), given); }

DType or_default(Type dtype) { return dtype.value_or(default_dtype()); }

Var empty_lasting(Ints size, Type wanted) {
  const DType dtype = or_default(wanted);
  if (default_device != Device::Cpu) return empty(size, dtype, default_device);
  const std::shared_ptr<void> block = allocate_lasting(count_elements(size) * item_size(dtype));
  return Var(borrowed_tensor(block.get(), size, contiguous_strides(size), dtype, block, true));
}

Var filled(Ints shape, In value, Type dtype) {
  check_single("full", value);
  const DType element =
      dtype.value_or(value.value().is_number() ? default_dtype_like(value.dtype()) : value.dtype());
  return full(shape, fill_value("full", value, element), element, default_device);
}

// PyTorch counts the steps in whole numbers for int64 alone.
Var range_of(In start, In end, In step, Type dtype) {
  const auto bound = [&](In given) {
    return dtype == DType::Int64 ? whole_for("arange", dtype, given) : given;
  };
  return arange(bound(start), bound(end), bound(step), dtype, default_device);
}

Var copy_of_data(py::handle data, Type dtype) {
  if (is_var(data) && is_tracked(var_of(data)) && var_of(data).requires_grad() &&
      !has_transformed_derivative(var_of(data)))
    warn("tensor: the copy is cut from its source's graph; write source.detach().clone()");
  return to_device(tensor_from(data, dtype), default_device);
}

Var normal_of(In mean, In deviation, const std::optional<Shape>& size, Source generator, Type dtype) {
  const DType common = result_dtype(mean.value(), deviation.value());
  const Shape shape = broadcast_shapes("normal", mean.shape(), deviation.shape());
  const bool are_numbers = mean.value().is_number() && deviation.value().is_number();
  const Device device = are_numbers ? default_device : std::max(mean.device(), deviation.device());
  if (size && !broadcasts_to(shape, *size))
    fail("normal: parameters of shape ", shape, " do not fit the size ", *size);
  return normal(mean, deviation, size.value_or(shape), dtype.value_or(inexact_dtype(common)),
                Generator::on(device, generator));
}

template <bool IsUpper>
Var triangle(int64_t rows, int64_t columns, int64_t offset, Type dtype) {
  return cast(triangle_indices(IsUpper, rows, columns, offset, default_device), dtype.value_or(DType::Int64));
}

void fill_cauchy(In x, double median, double scale, Source generator) {
  if (!is_floating(x.dtype())) fail("cauchy_: needs a floating tensor, not ", x.dtype());
  write("cauchy_", x, cauchy(x.shape(), median, scale, beside(x, generator)));
}

void bind_constants(Table& table) {
  table.add(kMaker, "tensor(data, *, dtype=None)", copy_of_data,
            "A new tensor with a copy of a number, a nested sequence, an array or a tensor.");
  table.add(
      kFunction, "as_tensor(data, dtype=None, device=None)",
      [](py::handle data, Type dtype, std::optional<Device> device) {
        return to_device(as_tensor(data, dtype),
                         device.value_or(is_var(data) ? var_of(data).device() : default_device));
      },
      "Like `tensor`, but shares the memory of a tensor or a NumPy array when it can.");
  table.add(
      kMaker, "empty(*size, dtype=None, memory_format=None)",
      [](Ints size, Type dtype, py::handle format) {
        return in_format(empty(size, or_default(dtype), default_device), format);
      },
      "A tensor whose elements are not set.");
  table.add(
      kMaker, "empty_lasting(*size, dtype=None)", empty_lasting,
      "Like `empty`, for tensors that live long and are read often, such as a model's weights. On the CPU "
      "they lie side by side on huge pages.");
  table.add(
      kMaker, "empty_strided(size, stride, *, dtype=None)",
      [](Ints size, Ints stride, Type dtype) {
        return empty_strided(size, stride, or_default(dtype), default_device);
      },
      "`empty`, with these strides.");
  table.add(
      kMaker, "empty_permuted(size, physical_layout, *, dtype=None)",
      [](Ints size, Ints order, Type dtype) {
        return empty_permuted(size, order, or_default(dtype), default_device);
      },
      "`empty`, with the dimensions in this order in memory, the outermost first.");
  table.add(
      kMaker, "zeros(*size, dtype=None)",
      [](Ints size, Type dtype) { return zeros(size, or_default(dtype), default_device); },
      "A tensor of zeros.");
  table.add(
      kMaker, "ones(*size, dtype=None)",
      [](Ints size, Type dtype) { return full(size, 1, or_default(dtype), default_device); },
      "A tensor of ones.");
  table.add(kMaker, "full(size, fill_value: Operand, *, dtype=None)", filled, "A tensor of one value.");

  table.add(
      kMaker, "empty_like(input, *, dtype=None, memory_format=None)",
      [](In x, Type dtype, py::handle format) {
        return in_format(empty(x.shape(), dtype.value_or(x.dtype()), default_device), format);
      },
      "`empty`, in the input's shape and dtype.");
  table.add(
      kMaker, "zeros_like(input, *, dtype=None, memory_format=None)",
      [](In x, Type dtype, py::handle format) {
        return in_format(zeros(x.shape(), dtype.value_or(x.dtype()), default_device), format);
      },
      "Zeros, in the input's shape and dtype.");
  table.add(
      kMaker, "ones_like(input, *, dtype=None, memory_format=None)",
      [](In x, Type dtype, py::handle format) {
        return in_format(full(x.shape(), 1, dtype.value_or(x.dtype()), default_device), format);
      },
      "Ones, in the input's shape and dtype.");
  table.add(
      kMaker, "full_like(input, fill_value: Operand, *, dtype=None, memory_format=None)",
      [](In x, In value, Type dtype, py::handle format) {
        return in_format(filled(x.shape(), value, dtype.value_or(x.dtype())), format);
      },
      "One value, in the input's shape and dtype.");

  constexpr unsigned kNew = kMethod | kFactory;
  table.add(
      kNew, "new_tensor(self, data, *, dtype=None)",
      [](In x, py::handle data, Type dtype) { return copy_of_data(data, dtype.value_or(x.dtype())); },
      "`tensor`, in this tensor's dtype.");
  table.add(
      kNew, "new_empty(self, *size, dtype=None)",
      [](In x, Ints size, Type dtype) { return empty(size, dtype.value_or(x.dtype()), default_device); },
      "`empty`, in this tensor's dtype.");
  table.add(
      kNew, "new_empty_strided(self, size, stride, *, dtype=None)",
      [](In x, Ints size, Ints stride, Type dtype) {
        return empty_strided(size, stride, dtype.value_or(x.dtype()), default_device);
      },
      "`empty_strided`, in this tensor's dtype.");
  table.add(
      kNew, "new_zeros(self, *size, dtype=None)",
      [](In x, Ints size, Type dtype) { return zeros(size, dtype.value_or(x.dtype()), default_device); },
      "`zeros`, in this tensor's dtype.");
  table.add(
      kNew, "new_ones(self, *size, dtype=None)",
      [](In x, Ints size, Type dtype) { return full(size, 1, dtype.value_or(x.dtype()), default_device); },
      "`ones`, in this tensor's dtype.");
  table.add(
      kNew, "new_full(self, size, fill_value: Operand, *, dtype=None)",
      [](In x, Ints size, In value, Type dtype) { return filled(size, value, dtype.value_or(x.dtype())); },
      "`full`, in this tensor's dtype.");

  table.add(
      kMaker, "arange(end: Operand, *, dtype=None)",
      [](In end, Type dtype) { return range_of(0, end, 1, dtype); },
      "The numbers from `start` up to, but not including, `end`.");
  table.add(kMaker, "arange(start: Operand, end: Operand, step: Operand=1, *, dtype=None)", range_of);
  table.add(kMaker, "arange(end: Operand, *, step: Operand, dtype=None)",
            [](In end, In step, Type dtype) { return range_of(0, end, step, dtype); });
  table.add(
      kMaker, "linspace(start: Operand, end: Operand, steps, *, dtype=None)",
      [](In start, In end, int64_t steps, Type dtype) {
        return linspace(whole_for("linspace", dtype, start), whole_for("linspace", dtype, end), steps, dtype,
                        default_device);
      },
      "Evenly spaced numbers, with both ends.");
  table.add(
      kMaker, "logspace(start: Operand, end: Operand, steps, base=10.0, *, dtype=None)",
      [](In start, In end, int64_t steps, double base, Type dtype) {
        return logspace(whole_for("logspace", dtype, start), whole_for("logspace", dtype, end), steps, base,
                        dtype, default_device);
      },
      "`base` to the powers that `linspace` gives.");
  table.add(
      kMaker, "eye(n, m=None, *, dtype=None)",
      [](int64_t n, std::optional<int64_t> m, Type dtype) {
        return eye(n, m.value_or(n), or_default(dtype), default_device);
      },
      "A matrix with ones on its diagonal.");
  table.add(
      kMaker, "scalar_tensor(s: Operand, *, dtype=None)",
      [](In value, Type dtype) { return filled({}, value, or_default(dtype)); },
      "A 0-d tensor, by default a floating one.");
  table.add(kMaker, "tril_indices(row, col, offset=0, *, dtype=None)", triangle<false>,
            "The rows and the columns of what `tril` keeps.");
  table.add(kMaker, "triu_indices(row, col, offset=0, *, dtype=None)", triangle<true>,
            "The rows and the columns of what `triu` keeps.");
}

void bind_random(Table& table) {
  table.add(
      kMaker, "rand(*size, generator=None, dtype=None)",
      [](Ints size, Source g, Type dtype) { return uniform(size, or_default(dtype), 0, 1, for_factory(g)); },
      "Uniform samples from [0, 1).");
  table.add(
      kMaker, "rand_like(input, *, generator=None, dtype=None, memory_format=None)",
      [](In x, Source g, Type dtype, py::handle format) {
        return in_format(uniform(x.shape(), dtype.value_or(x.dtype()), 0, 1, for_factory(g)), format);
      },
      "`rand`, in the input's shape and dtype.");
  table.add(
      kMaker, "randn(*size, generator=None, dtype=None)",
      [](Ints size, Source g, Type dtype) { return randn(size, or_default(dtype), for_factory(g)); },
      "Standard normal samples.");
  table.add(
      kMaker, "randn_like(input, *, generator=None, dtype=None, memory_format=None)",
      [](In x, Source g, Type dtype, py::handle format) {
        return in_format(randn(x.shape(), dtype.value_or(x.dtype()), for_factory(g)), format);
      },
      "`randn`, in the input's shape and dtype.");
  table.add(
      kMaker, "randint(low, high, size, *, generator=None, dtype=None)",
      [](int64_t low, int64_t high, Ints size, Source g, Type dtype) {
        return randint(size, dtype.value_or(DType::Int64), low, high, for_factory(g));
      },
      "Uniform integers from [low, high).");
  table.add(kMaker, "randint(high, size, *, generator=None, dtype=None)",
            [](int64_t high, Ints size, Source g, Type dtype) {
              return randint(size, dtype.value_or(DType::Int64), 0, high, for_factory(g));
            });
  table.add(
      kMaker, "randint_like(input, low, high, *, generator=None, dtype=None, memory_format=None)",
      [](In x, int64_t low, int64_t high, Source g, Type dtype, py::handle format) {
        return in_format(randint(x.shape(), dtype.value_or(x.dtype()), low, high, for_factory(g)), format);
      },
      "`randint`, in the input's shape and dtype.");
  table.add(kMaker, "randint_like(input, high, *, generator=None, dtype=None, memory_format=None)",
            [](In x, int64_t high, Source g, Type dtype, py::handle format) {
              return in_format(randint(x.shape(), dtype.value_or(x.dtype()), 0, high, for_factory(g)),
                               format);
            });
  table.add(
      kMaker, "randperm(n, *, generator=None, dtype=None)",
      [](int64_t n, Source g, Type dtype) {
        return randperm(n, dtype.value_or(DType::Int64), for_factory(g));
      },
      "The numbers below `n` in a random order.");
  table.add(kMaker, "normal(mean: Operand=0.0, std: Operand=1.0, size=None, *, generator=None, dtype=None)",
            normal_of, "Normal samples. They have no gradient; `mean + std * randn(...)` does.");
  table.add(
      kBoth, "bernoulli(input, *, generator=None)",
      [](In p, Source g) { return bernoulli(p, p.shape(), p.dtype(), beside(p, g)); },
      "Ones with the input's probabilities, or with `p`, and zeros otherwise.");
  table.add(kBoth, "bernoulli(input, p: Operand, *, generator=None)",
            [](In x, In p, Source g) { return bernoulli(p, x.shape(), x.dtype(), beside(x, g)); });
  table.add(
      kBoth, "multinomial(input, num_samples, replacement=False, *, generator=None)",
      [](In x, int64_t count, bool replaces, Source g) {
        return multinomial(x, count, replaces, beside(x, g));
      },
      "Draws category numbers in proportion to each row's weights.");

  table.add(
      kMethod, "uniform_(self, from_=0.0, to=1.0, *, generator=None)",
      [](In x, double low, double high, Source g) {
        write("uniform_", x, uniform(x.shape(), x.dtype(), low, high, beside(x, g)));
      },
      "Fills with uniform samples from [from_, to).");
  table.add(
      kMethod, "normal_(self, mean=0.0, std=1.0, *, generator=None)",
      [](In x, double mean, double deviation, Source g) {
        write("normal_", x, normal(mean, deviation, x.shape(), x.dtype(), beside(x, g)));
      },
      "Fills with normal samples.");
  table.add(
      kMethod, "bernoulli_(self, p: Operand=0.5, *, generator=None)",
      [](In x, In p, Source g) { write("bernoulli_", x, bernoulli(p, x.shape(), x.dtype(), beside(x, g))); },
      "Fills with ones with probability `p`, and zeros otherwise.");
  table.add(
      kMethod, "exponential_(self, lambd=1.0, *, generator=None)",
      [](In x, double rate, Source g) {
        write("exponential_", x, exponential(x.shape(), x.dtype(), rate, beside(x, g)));
      },
      "Fills with exponential samples of rate `lambd`.");
  table.add(
      kMethod, "random_(self, from_, to, *, generator=None)",
      [](In x, int64_t low, int64_t high, Source g) {
        write("random_", x, randint(x.shape(), x.dtype(), low, high, beside(x, g)));
      },
      "Fills with uniform integers from [from_, to); by default, all from 0 that the dtype holds exactly.");
  table.add(kMethod, "random_(self, to, *, generator=None)", [](In x, int64_t high, Source g) {
    write("random_", x, randint(x.shape(), x.dtype(), 0, high, beside(x, g)));
  });
  table.add(kMethod, "random_(self, *, generator=None)", [](In x, Source g) {
    const int64_t highest = std::min(exact_range(x.dtype()).highest, INT64_MAX - 1);
    write("random_", x, randint(x.shape(), x.dtype(), 0, highest + 1, beside(x, g)));
  });
  table.add(
      kFunction, "poisson(input, generator=None)", [](In x, Source g) { return poisson(x, beside(x, g)); },
      "Poisson samples with these rates.");
  table.add(kMethod, "cauchy_(self, median=0.0, sigma=1.0, *, generator=None)", fill_cauchy,
            "Fills with Cauchy samples.");
  table.add(
      kMethod, "geometric_(self, p, *, generator=None)",
      [](In x, double p, Source g) { write("geometric_", x, geometric(x.shape(), p, beside(x, g))); },
      "Fills with counts of trials up to the first success.");
  table.add(
      kMethod, "log_normal_(self, mean=1.0, std=2.0, *, generator=None)",
      [](In x, double mean, double deviation, Source g) {
        if (!(deviation > 0)) fail("log_normal_: std must be positive, not ", deviation);
        write("log_normal_", x,
              exp(normal(mean, deviation, x.shape(), at_least_float32(x.dtype()), beside(x, g))));
      },
      "Fills with the exponentials of normal samples.");
  table.add(kFunction, "_log_gamma_sample(concentration, generator=None)",
            [](In x, Source g) { return log_gamma_sample(x, beside(x, g)); });
  table.add(kFunction, "_von_mises_sample(concentration, generator=None)",
            [](In x, Source g) { return von_mises_sample(x, beside(x, g)); });
}

}  // namespace

void bind_creation(Table& table) {
  bind_constants(table);
  bind_random(table);
}

}  // namespace tg::python
