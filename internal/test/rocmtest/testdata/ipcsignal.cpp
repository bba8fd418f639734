// A signal that two processes share, through HSA itself, since HIP does not use such signals.
#include "check.h"

#include <csignal>
#include <hsa/hsa_ext_amd.h>
#include <sys/wait.h>
#include <unistd.h>

#define OK(call) CHECK_EQUAL(call, HSA_STATUS_SUCCESS)

int64_t await(hsa_signal_t signal, int64_t value, uint64_t timeout = UINT64_MAX) {
  return hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, value, timeout, HSA_WAIT_STATE_BLOCKED);
}

// The two count to 20 in turns, and then the child ends as it is told. It returns the parent's signal.
hsa_signal_t countTogether(void (*end)()) {
  int handles[2];
  hsa_amd_ipc_signal_t handle;
  hsa_signal_t signal, again;
  CHECK(pipe(handles) == 0);
  bool child = fork() == 0;
  OK(hsa_init());
  if (child) {
    close(handles[1]);
    CHECK(read(handles[0], &handle, sizeof handle) == sizeof handle);
    OK(hsa_amd_ipc_signal_attach(&handle, &signal));
    OK(hsa_amd_ipc_signal_attach(&handle, &again));
    OK(hsa_signal_destroy(again));
  } else {
    OK(hsa_amd_signal_create(0, 0, nullptr, HSA_AMD_SIGNAL_IPC, &signal));
    OK(hsa_amd_ipc_signal_create(signal, &handle));
    CHECK(write(handles[1], &handle, sizeof handle) == sizeof handle);
  }
  for (int64_t turn = child; turn < 20; turn += 2) {
    CHECK_EQUAL(await(signal, turn), turn);
    hsa_signal_add_screlease(signal, 1);
  }
  if (child) end();
  CHECK_EQUAL(await(signal, 20), 20);
  return signal;
}

void peerExits() {
  hsa_signal_t signal = countTogether([] { std::exit(0); });
  int status;
  CHECK(wait(&status) > 0 && status == 0);
  CHECK_EQUAL(await(signal, 21, 20'000'000), 20);
  OK(hsa_signal_destroy(signal));
}

void peerIsKilled() {
  hsa_signal_t signal = countTogether([] { raise(SIGKILL); });
  CHECK_EQUAL(await(signal, 21), 20);
  OK(hsa_signal_destroy(signal));
}

void queueWaitsForKilledPeer() {
  hsa_signal_t signal = countTogether([] { raise(SIGKILL); });
  static hsa_agent_t gpu;
  static hsa_signal_t failure;
  hsa_queue_t *queue;
  OK(hsa_iterate_agents([](hsa_agent_t last, void *) { return gpu = last, HSA_STATUS_SUCCESS; }, nullptr));
  OK(hsa_signal_create(0, 0, nullptr, &failure));
  auto onError = [](hsa_status_t status, hsa_queue_t *, void *) { hsa_signal_store_screlease(failure, status); };
  OK(hsa_queue_create(gpu, 4, HSA_QUEUE_TYPE_SINGLE, onError, nullptr, 0, 0, &queue));
  uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
  auto *packet = static_cast<hsa_barrier_and_packet_t *>(queue->base_address);
  packet->dep_signal[0] = signal;
  __atomic_store_n(&packet->header, HSA_PACKET_TYPE_BARRIER_AND, __ATOMIC_RELEASE);
  hsa_signal_store_screlease(queue->doorbell_signal, index);
  await(failure, HSA_STATUS_ERROR_INVALID_SIGNAL);
}

void survivorKeepsWaiting() {
  for (hsa_signal_t signal = countTogether([] { raise(SIGKILL); }); await(signal, 21) != 21;) {
  }
}

int main(int argc, char **argv) {
  return runCases(argc, argv,
                  {CASE(peerExits), CASE(peerIsKilled), CASE(queueWaitsForKilledPeer), CASE(survivorKeepsWaiting)});
}
