#pragma once
#include <cuda.h>

#include <stdexcept>
#include <string_view>

#include "base/posix.hpp"
#include "ptx/module.hpp"

namespace outspan::cuda {

/// The CUDA driver, which is opened on first use. All but the last four functions are in every driver
/// since 11.
struct Driver {
  SharedLibrary library{{"libcuda.so.1"}};
  OUTSPAN_IMPORT(cuInit);
  OUTSPAN_IMPORT(cuDriverGetVersion);
  OUTSPAN_IMPORT(cuGetErrorName);
  OUTSPAN_IMPORT(cuGetErrorString);
  OUTSPAN_IMPORT(cuDeviceGetCount);
  OUTSPAN_IMPORT(cuDeviceGet);
  OUTSPAN_IMPORT(cuDeviceGetName);
  OUTSPAN_IMPORT(cuDeviceGetUuid);
  OUTSPAN_IMPORT(cuDeviceGetAttribute);
  OUTSPAN_IMPORT(cuDeviceTotalMem);
  OUTSPAN_IMPORT(cuDeviceCanAccessPeer);
  OUTSPAN_IMPORT(cuDevicePrimaryCtxRetain);
  OUTSPAN_IMPORT(cuCtxSetCurrent);
  OUTSPAN_IMPORT(cuCtxEnablePeerAccess);
  OUTSPAN_IMPORT(cuMemGetInfo);
  OUTSPAN_IMPORT(cuMemAlloc);
  OUTSPAN_IMPORT(cuMemFree);
  OUTSPAN_IMPORT(cuMemGetAllocationGranularity);
  OUTSPAN_IMPORT(cuMemAddressReserve);
  OUTSPAN_IMPORT(cuMemCreate);
  OUTSPAN_IMPORT(cuMemMap);
  OUTSPAN_IMPORT(cuMemUnmap);
  OUTSPAN_IMPORT(cuMemRelease);
  OUTSPAN_IMPORT(cuMemSetAccess);
  OUTSPAN_IMPORT(cuMemHostAlloc);
  OUTSPAN_IMPORT(cuMemHostGetDevicePointer);
  OUTSPAN_IMPORT(cuMemHostRegister);
  OUTSPAN_IMPORT(cuMemHostUnregister);
  OUTSPAN_IMPORT(cuMemcpyHtoDAsync);
  OUTSPAN_IMPORT(cuMemcpyDtoHAsync);
  OUTSPAN_IMPORT(cuMemcpyDtoDAsync);
  OUTSPAN_IMPORT(cuMemcpy2DAsync);
  OUTSPAN_IMPORT(cuMemsetD8Async);
  OUTSPAN_IMPORT(cuMemsetD32Async);
  OUTSPAN_IMPORT(cuStreamCreate);
  OUTSPAN_IMPORT(cuStreamWaitEvent);
  OUTSPAN_IMPORT(cuStreamSynchronize);
  OUTSPAN_IMPORT(cuEventCreate);
  OUTSPAN_IMPORT(cuEventRecord);
  OUTSPAN_IMPORT(cuEventSynchronize);
  OUTSPAN_IMPORT(cuModuleLoadDataEx);
  OUTSPAN_IMPORT(cuModuleUnload);
  OUTSPAN_IMPORT(cuModuleGetFunction);
  OUTSPAN_IMPORT(cuFuncGetAttribute);
  OUTSPAN_IMPORT(cuFuncSetAttribute);
  OUTSPAN_IMPORT(cuLaunchKernel);
  OUTSPAN_IMPORT_IF_PRESENT(cuModuleGetFunctionCount);
  OUTSPAN_IMPORT_IF_PRESENT(cuModuleEnumerateFunctions);
  OUTSPAN_IMPORT_IF_PRESENT(cuFuncGetName);
  OUTSPAN_IMPORT_IF_PRESENT(cuFuncGetParamInfo);
};

/// Throws std::runtime_error, with the loader's reason, if there is none.
const Driver& driver();

/// Keeps the driver's status.
class DriverError : public std::runtime_error {
public:
  DriverError(CUresult status, std::string_view action, std::string_view log = "");
  CUresult status() const { return status_; }

private:
  CUresult status_;
};

/// `action` completes "cannot ...".
inline void check(CUresult status, std::string_view action) {
  if (status != CUDA_SUCCESS) throw DriverError(status, action);
}

/// 13000 for CUDA 13.0.
int driver_version();

/// Device addresses travel as pointers that the host never follows.
inline CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

/// Into the current context. `image` is a cubin, a fatbin or PTX. Both throw DriverError, with the log.
CUmodule load_module(const std::string& image);
/// `text` is all that follows the `.version` directive.
///
/// A driver refuses PTX of a later version than its own toolkit wrote, whatever instructions it holds. So
/// this claims the latest version that the driver takes. The assembler still refuses an instruction that is
/// too new.
CUmodule load_ptx(ptx::Version version, std::string_view text);

}  // namespace outspan::cuda
