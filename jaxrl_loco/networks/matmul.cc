// The small matrix products of an MLP, as XLA custom calls.
//
// At these sizes the operands stay in the cache, so a general library's copying of them into panels
// costs more than it saves. Here a tile of the result is summed in registers, straight from them.
// Every entry is summed in order, so the result is the same on any number of threads.

#include "call.h"
#include "lanes.h"

namespace {

constexpr int TILE_ROWS = LANES == 16 ? 8 : 6;
constexpr int TILE_VECTORS = 2;  // matmul.py gives only widths that 32 divides.
constexpr long PART_ROWS = 48;
constexpr long BLOCK_DEPTH = 192;  // A panel of the right operand this deep stays in the L1 cache.
constexpr long PRODUCTS_FOR_A_THREAD = 2'000'000;

using Unaligned = float __attribute__((vector_size(sizeof(Real)), aligned(4)));

INLINE Real load(const float* from) { return *reinterpret_cast<const Unaligned*>(from); }

// For x <= 0, exp(x) = 2^n exp(r) with |r| <= ln(2) / 2, where a Taylor series is enough.
INLINE Real elu(Real x) {
  constexpr float LN_2 = 0.693147181f;
  constexpr float TERMS[] = {1.f / 720, 1.f / 120, 1.f / 24, 1.f / 6, 1.f / 2, 1, 1};
  const Real negative = clip(x, -20, 0);
  const Real n = rounded(negative * (1 / LN_2)), r = negative - n * LN_2;
  Real series = ZERO;
  UNROLLED (i, 7) series = series * r + TERMS[i];
  const Real power = (Real)((truncated(n) + 127) << 23);
  return x < 0 ? series * power - 1 : x;
}

// result = left right, or elu(left right + bias) if there is a bias.
struct Product {
  using Task = Product;

  const float *left, *right, *bias;
  float* result;
  long rows, depth, columns;
  long row_stride, depth_stride;  // of `left`, which may be stored transposed

  template <int ROWS>
  INLINE void add_tile(long row, long column, long from, long to) const {
    float* corner = result + row * columns + column;
    Real sums[ROWS][TILE_VECTORS];
    UNROLLED (i, ROWS) {
      UNROLLED (j, TILE_VECTORS) sums[i][j] = from ? load(corner + i * columns + j * LANES) : ZERO;
    }
    for (long k = from; k < to; ++k) {
      Real factors[TILE_VECTORS];
      UNROLLED (j, TILE_VECTORS) factors[j] = load(right + k * columns + column + j * LANES);
      UNROLLED (i, ROWS) {
        const float x = left[(row + i) * row_stride + k * depth_stride];
        UNROLLED (j, TILE_VECTORS) sums[i][j] += x * factors[j];
      }
    }
    UNROLLED (i, ROWS) {
      UNROLLED (j, TILE_VECTORS) {
        *reinterpret_cast<Unaligned*>(corner + i * columns + j * LANES) = sums[i][j];
      }
    }
  }

  void run(long part) const {
    const long first = part * PART_ROWS, end = first + PART_ROWS < rows ? first + PART_ROWS : rows;
    for (long from = 0; from < depth; from += BLOCK_DEPTH) {
      const long to = from + BLOCK_DEPTH < depth ? from + BLOCK_DEPTH : depth;
      for (long column = 0; column < columns; column += TILE_VECTORS * LANES) {
        long row = first;
        for (; row + TILE_ROWS <= end; row += TILE_ROWS) add_tile<TILE_ROWS>(row, column, from, to);
        for (; row + 4 <= end; row += 4) add_tile<4>(row, column, from, to);
        for (; row < end; ++row) add_tile<1>(row, column, from, to);
      }
    }
    for (long row = first; bias && row < end; ++row) {
      for (long column = 0; column < columns; column += LANES) {
        float* sum = result + row * columns + column;
        *reinterpret_cast<Unaligned*>(sum) = elu(load(sum) + load(bias + column));
      }
    }
  }
};

xla::Error* multiply(xla::CallFrame& call, bool is_transposed) {
  if (answer_query(call)) return nullptr;
  auto operand = [&](int i) {
    return i < call.arguments.count ? static_cast<float*>(call.arguments.items[i]->data) : nullptr;
  };
  const xla::Buffer& result = *call.results.items[0];
  const long rows = long(result.dims[0]), columns = long(result.dims[1]);
  const long depth = long(call.arguments.items[1]->dims[0]);
  const Product product = {
      .left = operand(0),
      .right = operand(1),
      .bias = operand(2),
      .result = static_cast<float*>(result.data),
      .rows = rows,
      .depth = depth,
      .columns = columns,
      .row_stride = is_transposed ? 1 : depth,
      .depth_stride = is_transposed ? rows : 1,
  };
  const long parts = (rows + PART_ROWS - 1) / PART_ROWS;
  const long useful = rows * depth * columns / PRODUCTS_FOR_A_THREAD;
  return Job<Product>::run(call, product, parts, useful < parts ? useful : parts);
}

}  // namespace

HANDLER matmul(xla::CallFrame* call) { return multiply(*call, false); }
HANDLER transposed_matmul(xla::CallFrame* call) { return multiply(*call, true); }
