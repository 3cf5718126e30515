"""Classifies by the mean of naive Bayes and a linear model: outspan python ensemble.py"""

import numpy as np
import polyglot

SOURCE = """
__global__ void standardize(const float *x, float *z, int rows, int features) {
  int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column >= features) return;
  float sum = 0, squares = 0;
  for (int row = 0; row < rows; ++row) sum += x[row * features + column];
  float mean = sum / rows;
  for (int row = 0; row < rows; ++row) squares += powf(x[row * features + column] - mean, 2);
  for (int row = 0; row < rows; ++row)
    z[row * features + column] = (x[row * features + column] - mean) * rsqrtf(squares / rows);
}

__global__ void probabilities(const float *x, const float *weights, const float *bias, float *p, int rows,
                              int features, int classes) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  float *own = p + row * classes, highest = -1e30f, sum = 0;
  for (int c = 0; c < classes; ++c) {
    float score = bias[c];
    for (int f = 0; f < features; ++f) score += x[row * features + f] * weights[c * features + f];
    highest = fmaxf(highest, own[c] = score);
  }
  for (int c = 0; c < classes; ++c) sum += own[c] = expf(own[c] - highest);
  for (int c = 0; c < classes; ++c) own[c] /= sum;
}

__global__ void vote(const float *p, const float *q, int *label, int rows, int classes) {
  int row = blockIdx.x * blockDim.x + threadIdx.x, best = 0;
  if (row >= rows) return;
  for (int c = 1, at = row * classes; c < classes; ++c)
    if (p[at + c] + q[at + c] > p[at + best] + q[at + best]) best = c;
  label[row] = best;
}"""
ROWS, FEATURES, CLASSES = 2000, 24, 5

random = np.random.default_rng(1)
counts = random.integers(0, 4, (ROWS, FEATURES))
log_likelihoods, log_priors = (
    np.log(random.dirichlet(np.ones(n), m)) for n, m in [(FEATURES, CLASSES), (CLASSES, 1)]
)
weights, bias = random.normal(size=(CLASSES, FEATURES)), random.normal(size=CLASSES)

cu = polyglot.eval(language="controller", string="CU")
standardize = cu.buildkernel(SOURCE, "standardize", "const pointer, pointer, sint32, sint32")
probabilities = cu.buildkernel(
    SOURCE, "probabilities", "const pointer, " * 3 + "pointer, sint32, sint32, sint32"
)
vote = cu.buildkernel(SOURCE, "vote", "const pointer, const pointer, pointer, sint32, sint32")
x, *models = (
    cu.DeviceArray.map("float", a.ravel().tolist())
    for a in (counts, log_likelihoods, log_priors, weights, bias)
)
z, p, q = (cu.DeviceArray("float", ROWS * columns) for columns in (FEATURES, CLASSES, CLASSES))
labels = cu.DeviceArray("int", ROWS)

blocks = (ROWS + 127) // 128
probabilities(blocks, 128)(x, *models[:2], p, ROWS, FEATURES, CLASSES)
standardize(1, 32)(x, z, ROWS, FEATURES)
probabilities(blocks, 128)(z, *models[2:], q, ROWS, FEATURES, CLASSES)
vote(blocks, 128)(p, q, labels, ROWS, CLASSES)

standardized = (counts - counts.mean(0)) / counts.std(0)
scores = np.exp([counts @ log_likelihoods.T + log_priors, standardized @ weights.T + bias])
votes = (scores / scores.sum(2, keepdims=True)).sum(0)
# Where two classes tie within the rounding of floats, either is right.
np.testing.assert_allclose(votes[np.arange(ROWS), list(labels)], votes.max(1), atol=1e-4)
print("The rows of each class:", np.bincount(list(labels)).tolist())
