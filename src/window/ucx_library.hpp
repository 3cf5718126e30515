#pragma once
#include <ucp/api/ucp.h>

#include "base/posix.hpp"
#include "window/transport.hpp"

namespace outspan::window {

struct UcxLibrary {
  SharedLibrary library;
  OUTSPAN_IMPORT(ucs_status_string);
  OUTSPAN_IMPORT(ucp_get_version_string);
  OUTSPAN_IMPORT(ucp_config_read);
  OUTSPAN_IMPORT(ucp_config_modify);
  OUTSPAN_IMPORT(ucp_config_release);
  OUTSPAN_IMPORT(ucp_init_version);
  OUTSPAN_IMPORT(ucp_cleanup);
  OUTSPAN_IMPORT(ucp_context_print_info);
  OUTSPAN_IMPORT(ucp_worker_create);
  OUTSPAN_IMPORT(ucp_worker_destroy);
  OUTSPAN_IMPORT(ucp_worker_get_address);
  OUTSPAN_IMPORT(ucp_worker_release_address);
  OUTSPAN_IMPORT(ucp_worker_get_efd);
  OUTSPAN_IMPORT(ucp_worker_arm);
  OUTSPAN_IMPORT(ucp_worker_progress);
  OUTSPAN_IMPORT(ucp_mem_map);
  OUTSPAN_IMPORT(ucp_mem_unmap);
  OUTSPAN_IMPORT(ucp_rkey_pack);
  OUTSPAN_IMPORT(ucp_rkey_buffer_release);
  OUTSPAN_IMPORT(ucp_rkey_destroy);
  OUTSPAN_IMPORT(ucp_worker_set_am_recv_handler);
  OUTSPAN_IMPORT(ucp_am_send_nbx);
  OUTSPAN_IMPORT(ucp_ep_print_info);
  OUTSPAN_IMPORT(ucp_ep_create);
  OUTSPAN_IMPORT(ucp_ep_close_nbx);
  OUTSPAN_IMPORT(ucp_ep_flush_nbx);
  OUTSPAN_IMPORT(ucp_ep_rkey_unpack);
  OUTSPAN_IMPORT(ucp_get_nbx);
  OUTSPAN_IMPORT(ucp_put_nbx);
  OUTSPAN_IMPORT(ucp_request_check_status);
  OUTSPAN_IMPORT(ucp_request_free);
};

/// Loads it on first use. These all throw WorkerError.
const UcxLibrary& ucx();
void check_ucx(ucs_status_t status, std::string_view action);

using UcxContext = std::unique_ptr<ucp_context, void (*)(ucp_context_h)>;
UcxContext open_ucx_context(const Interface& interface);

/// The best that an endpoint has. A fabric, such as InfiniBand, puts and gets in hardware.
enum class Medium : std::uint8_t { SharedMemory, Fabric, Tcp };
Medium medium_of(ucp_ep_h endpoint);

}  // namespace outspan::window
