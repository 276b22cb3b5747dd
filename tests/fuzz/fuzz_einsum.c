// Equations for einsum. Each operand holds ones, and gets its shape from its own term.
#include <ctype.h>
#include <string.h>

#include "harness.h"
#include "mutate.h"

MUTATE_WITH(mutate_bytes(data, size, room, seed))

enum { MAX_RANK = 12, MAX_PRODUCTS = 1 << 16 };

static int64_t size_of(char letter) { return 1 + letter % 3; }

// "..." stands for one dimension, of size 2.
static tn_tensor* operand_for(const char* term, size_t length) {
  int64_t sizes[MAX_RANK];
  size_t rank = 0;
  for (size_t i = 0; i < length; ++i) {
    if (rank == MAX_RANK) return NULL;
    if (isalpha((unsigned char)term[i])) sizes[rank++] = size_of(term[i]);
    if (term[i] == '.' && !memchr(term, '.', i)) sizes[rank++] = 2;
  }
  tn_tensor* ones = TRY(tensor, tn_ones(sizes, rank, TN_FLOAT64, NULL, OUT));
  passes(tn_tensor_set_requires_grad(ones, true));
  return ones;
}

// There is one for each choice of all the indices, whatever the output keeps.
static double count_products(const char* terms, size_t length) {
  double count = memchr(terms, '.', length) ? 2 : 1;
  for (size_t i = 0; i < length; ++i) {
    if (isalpha((unsigned char)terms[i]) && !memchr(terms, terms[i], i))
      count *= (double)size_of(terms[i]);
  }
  return count;
}

void run_target(const uint8_t* data, size_t size) {
  const char* equation = as_text(data, size);
  const size_t length = strcspn(equation, "-");
  const double products = count_products(equation, length);
  if (products > MAX_PRODUCTS) return;
  tn_tensor* operands[MAX_INPUTS];
  size_t count = 0;
  for (const char* term = equation; count < MAX_INPUTS && term <= equation + length; ++term) {
    const size_t letters = strcspn(term, ",-");
    operands[count++] = operand_for(term, letters);
    term += letters;
  }
  const tn_tensor* result = TRY(tensor, tn_einsum(equation, operands, count, OUT));
  const tn_tensor* total = TRY(tensor, tn_sum(result, NULL, 0, false, OUT));
  double sum = 0;
  if (!total || !must_pass(tn_tensor_item(total, &sum))) return;
  if (sum != products) finding("a sum has the wrong number of products", equation);
  must_pass(tn_tensor_backward(total, NULL, false));
}
