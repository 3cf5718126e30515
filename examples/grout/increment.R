# Prints 1 to 100. Run it with: outspan Rscript increment.R

code <- "
__global__ void increment(int *values, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) values[i] += 1;
}"

cu <- eval.polyglot("controller", "CU")
kernel <- cu$buildkernel(code, "increment", "pointer, sint32")
values <- cu$DeviceArray("int", 100)
for (i in seq_along(values)) values[i] <- i - 1
kernel(1, 128)(values, length(values))
cat(as.vector(values), sep = "\n")
