// Does with signals, threads, mappings and children what any program may. Usage: process SCENARIO CODE_OBJECT
#define _GNU_SOURCE
#include <setjmp.h>
#include <sys/syscall.h>

#include "client.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations" // sigset

#define SAY(text) CHECK(write(STDOUT_FILENO, text "\n", sizeof text) > 0)

static void every(int microseconds) {
  setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

static pthread_t spawn(void *(*function)(void *), void *argument) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, function, argument) == 0);
  return thread;
}

static void block_all(void) {
  sigset_t all;
  sigfillset(&all), pthread_sigmask(SIG_BLOCK, &all, NULL);
}

// Returns once the thread sleeps in the library.
static void await_sleep(long thread) {
  char path[64];
  snprintf(path, sizeof path, "/proc/self/task/%ld/syscall", thread);
  for (long number = -1; number != SYS_rt_sigtimedwait && number != SYS_futex; usleep(100)) {
    FILE *file = fopen(path, "r");
    CHECK(file);
    if (fscanf(file, "%ld", &number) != 1) number = -1;
    fclose(file);
  }
}

static void ask_name(void) {
  char name[64];
  OK(hsa_agent_get_info(gpu, HSA_AGENT_INFO_NAME, name));
}

static uint32_t await_any(hsa_signal_t signal, uint64_t timeout) {
  return hsa_amd_signal_wait_any(1, &signal, (hsa_signal_condition_t[1]){0}, (int64_t[1]){0}, timeout, 0, NULL);
}

static int arrivals[NSIG];

static void use_stack(int number) {
  volatile char room[256 << 10];
  for (size_t i = 0; i < sizeof room; i += 256) room[i] = -1;
  __atomic_fetch_add(&arrivals[number], 1, __ATOMIC_RELEASE);
}

static int can_catch(int number) {
  return number != SIGKILL && number != SIGSTOP && (number < 32 || number >= SIGRTMIN);
}

static int is_fault(int number) { return number == SIGSEGV || number == SIGBUS; }

static void catch_half(int parity, struct sigaction *set) {
  for (int number = 1 + parity; number < NSIG; number += 2) {
    if (!can_catch(number)) continue;
    if (number % 3 == 0) signal(number, use_stack);
    if (number % 3 == 1) sigset(number, use_stack);
    if (number % 3 == 2) sigaction(number, &(struct sigaction){.sa_handler = use_stack}, NULL);
    sigaction(number, NULL, &set[number]);
  }
}

static int sending = 1;

static void *send_all(void *target) {
  block_all();
  for (int round = 0; round < 6; round++) {
    for (int number = 1; number < NSIG; number++) {
      if (!can_catch(number) || (is_fault(number) && getenv("BEHIND_LIBC"))) continue;
      round % 2 ? kill(getpid(), number) : pthread_kill((pthread_t)target, number);
      while (__atomic_load_n(&arrivals[number], __ATOMIC_ACQUIRE) <= round) usleep(20);
    }
  }
  __atomic_store_n(&sending, 0, __ATOMIC_RELEASE);
  return NULL;
}

static void any_signal(void) {
  struct sigaction set[NSIG], now;
  catch_half(0, set), start(), catch_half(1, set);
  hsa_queue_t *queue = new_queue(NULL, NULL);
  int64_t *out = allocate(host_pool, 8);
  spawn(send_all, (void *)pthread_self());
  for (int i = 0; __atomic_load_n(&sending, __ATOMIC_ACQUIRE); i++) {
    for (int j = 0; j < 200; j++) ask_name();
    await(store(queue, out, i, 1));
    CHECK(*out == i);
  }
  for (int number = 1; number < NSIG; number++) {
    if (!can_catch(number) || (is_fault(number) && getenv("BEHIND_LIBC"))) continue;
    sigaction(number, NULL, &now);
    CHECK(now.sa_handler == use_stack && now.sa_flags == set[number].sa_flags);
    CHECK(!(now.sa_flags & (SA_ONSTACK | SA_SIGINFO)) && signal(number, SIG_DFL) == use_stack);
  }
}

// With no signal stack of its own, a thread runs such a handler on its ordinary stack.
static void large_handler_on_stack(void) {
  start();
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = use_stack, .sa_flags = SA_ONSTACK}, NULL);
  for (every(500); __atomic_load_n(&arrivals[SIGALRM], __ATOMIC_ACQUIRE) < 100;) ask_name();
  every(0), run_a_kernel();
}

static sigjmp_buf way_out;

static void jump(int number) {
  CHECK(syscall(SYS_gettid) == getpid());
  siglongjmp(way_out, 1);
}

static void *interrupt_main(void *unused) {
  await_sleep(getpid());
  kill(getpid(), SIGALRM); // This thread could take it, but the kernel prefers the main one.
  return NULL;
}

static void jumps_out(void) {
  start();
  signal(SIGALRM, jump);
  hsa_signal_t never = new_signal(1);
  for (volatile int round = 0; round < 150; round++) {
    if (sigsetjmp(way_out, 1)) continue;
    ualarm(200, 0);
    if (round % 3 == 0) await(never);
    if (round % 3 == 1) await_any(never, UINT64_MAX);
    for (;;) ask_name();
  }
  if (!sigsetjmp(way_out, 1)) spawn(interrupt_main, NULL), await(never);
  OK(hsa_signal_destroy(never));
  run_a_kernel();
  OK(hsa_shut_down());
}

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

// A wait ends neither early nor never.
static void timeouts_under_signals(void) {
  start();
  hsa_signal_t never = new_signal(1);
  signal(SIGALRM, use_stack), every(1000);
  double begin = seconds();
  CHECK(hsa_signal_wait_relaxed(never, HSA_SIGNAL_CONDITION_EQ, 0, 30000000, HSA_WAIT_STATE_BLOCKED) == 1);
  CHECK(seconds() - begin >= 0.03);
  CHECK(await_any(never, 30000000) == UINT32_MAX && seconds() - begin >= 0.06);
}

enum { QUEUED = 500 };
static hsa_signal_t remaining;

static void take_queued(int number, siginfo_t *info, void *context) {
  CHECK(info->si_code == SI_QUEUE && info->si_value.sival_int == hsa_signal_load_relaxed(remaining));
  hsa_signal_subtract_relaxed(remaining, 1);
}

static void *queue_signals(void *unused) {
  block_all();
  for (int i = QUEUED; i > 0; i--) {
    if (i % 5 == 0) await_sleep(getpid());
    while (sigqueue(getpid(), SIGRTMIN, (union sigval){i}) != 0) {}
    while (i % 5 == 1 && hsa_signal_load_relaxed(remaining) >= i) usleep(20);
  }
  return NULL;
}

// Each arrives once, in order and with its value, and its handler may use the library.
static void queued_signals(void) {
  start();
  remaining = new_signal(QUEUED);
  sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = take_queued, .sa_flags = SA_SIGINFO}, NULL);
  spawn(queue_signals, NULL);
  await(remaining);
}

// Go's threads would take these, had it its way.
static void blocked_signals(void) {
  static const int numbers[] = {SIGCHLD, SIGPROF, SIGURG, SIGTRAP, SIGFPE, SIGILL, SIGSTKFLT, SIGPIPE};
  start(), run_a_kernel();
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
    sigset_t set;
    sigemptyset(&set), sigaddset(&set, numbers[i]), sigprocmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), numbers[i]);
    CHECK(stays_pending(new_signal(1)));
    CHECK(sigtimedwait(&set, NULL, &(struct timespec){0}) == numbers[i]);
  }
}

static void *terminate_in_wait(void *unused) {
  block_all();
  await_sleep(getpid());
  kill(getpid(), SIGTERM);
  return NULL;
}

static void terminated_in_wait(void) {
  start();
  hsa_signal_t never = new_signal(1);
  spawn(terminate_in_wait, NULL), await(never);
}

static long sleeper;

static void *sleep_until_cancelled(void *signal) {
  pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
  __atomic_store_n(&sleeper, syscall(SYS_gettid), __ATOMIC_RELEASE);
  await(*(hsa_signal_t *)signal);
  return NULL;
}

// The C library signals other threads for both setuid and pthread_cancel.
static void other_threads_in_wait(void) {
  start();
  hsa_signal_t never = new_signal(1);
  pthread_t thread = spawn(sleep_until_cancelled, &never);
  while (!__atomic_load_n(&sleeper, __ATOMIC_ACQUIRE)) usleep(100);
  await_sleep(sleeper);
  CHECK(setuid(getuid()) == 0);
  await_sleep(sleeper);
  void *result;
  CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
  run_a_kernel();
}

// What a closed standard error means is up to the program.
static void closed_pipe(void) {
  int ends[2];
  start();
  CHECK(signal(SIGPIPE, SIG_IGN) == SIG_DFL && pipe(ends) == 0);
  dup2(ends[1], STDERR_FILENO), close(ends[0]);
  FAILS(INVALID_ARGUMENT, hsa_agent_get_info(gpu, HSA_AGENT_INFO_NAME, (void *)0x10000));
}

static hsa_status_t swap_blocked(hsa_agent_t agent, void *unused) {
  sigset_t set;
  sigprocmask(SIG_SETMASK, NULL, &set);
  CHECK(sigismember(&set, SIGUSR1) && !sigismember(&set, SIGUSR2));
  ask_name();
  sigdelset(&set, SIGUSR1), sigaddset(&set, SIGUSR2), sigprocmask(SIG_SETMASK, &set, NULL);
  return HSA_STATUS_INFO_BREAK;
}

static void callback_mask(void) {
  sigset_t set;
  sigemptyset(&set), sigaddset(&set, SIGUSR1), sigprocmask(SIG_SETMASK, &set, NULL);
  start();
  hsa_iterate_agents(swap_blocked, NULL);
  sigprocmask(SIG_SETMASK, NULL, &set);
  CHECK(!sigismember(&set, SIGUSR1) && sigismember(&set, SIGUSR2) && !sigismember(&set, SIGTERM));
}

enum { PAGE = 4096 };

static char *map(int rights, int file) {
  char *page = mmap(NULL, PAGE, rights, file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, file, 0);
  CHECK(page != MAP_FAILED);
  return page;
}

static char *repairable;

static void repair(int number, siginfo_t *info, void *context) {
  CHECK(info->si_addr == repairable);
  mprotect(repairable, PAGE, PROT_READ | PROT_WRITE);
  SAY("repaired");
}

static void pass_on(int number) { SAY("passed on"); }

// The program's own faults reach its handlers, which it may save and put back.
static void own_faults(void) {
  struct sigaction old;
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = repair, .sa_flags = SA_SIGINFO}, NULL);
  start();
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = pass_on}, &old);
  ask_name();
  sigaction(SIGSEGV, &old, NULL);
  ask_name();
  *(volatile char *)(repairable = map(PROT_NONE, -1)) = 1;
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = pass_on, .sa_flags = SA_RESETHAND}, NULL);
  ask_name();
  *(volatile char *)map(PROT_NONE, -1) = 1;
}

static void unexpected(int number) { SAY("the program's handler ran"), _exit(1); }

// A kernel uses a page, so that generated code knows it, and uses it again once it is gone.
static void store_after(void (*take_away)(char *page, int file)) {
  start();
  hsa_queue_t *queue = new_queue(NULL, NULL);
  int file = memfd_create("page", 0);
  CHECK(ftruncate(file, PAGE) == 0);
  char *page = map(PROT_READ | PROT_WRITE, file);
  int64_t *locked;
  OK(hsa_amd_memory_lock(page, PAGE, NULL, 0, (void **)&locked));
  await(store(queue, locked + 1, 1, 1));
  signal(SIGSEGV, unexpected), signal(SIGBUS, unexpected);
  take_away(page, file);
  await(store(queue, locked + 1, 2, 1));
}

static void unmap(char *page, int file) { munmap(page, PAGE); }
static void protect(char *page, int file) { mprotect(page, PAGE, PROT_READ); }
static void shorten(char *page, int file) { CHECK(ftruncate(file, 0) == 0); }

static void unmapped(void) { store_after(unmap); }
static void protected(void) { store_after(protect); }
static void truncated(void) { store_after(shorten); }

// As under Catch2, the handlers are replaced and the signal stack is taken away.
static void copy_from_gone(void) {
  start();
  char *page = map(PROT_READ | PROT_WRITE, -1);
  void *locked, *device = allocate(device_pool, PAGE);
  hsa_signal_t done = new_signal(1);
  OK(hsa_amd_memory_lock(page, PAGE, NULL, 0, &locked));
  signal(SIGSEGV, unexpected);
  sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
  mprotect(page, PAGE, PROT_NONE);
  FAILS(INVALID_ARGUMENT, hsa_amd_memory_async_copy(device, gpu, locked, cpu, PAGE, 0, NULL, done));
  FAILS(INVALID_ARGUMENT, hsa_memory_copy(locked, device, PAGE));
  FAILS(INVALID_ARGUMENT, hsa_amd_memory_fill(locked, 0, 4));
  run_a_kernel();
}

static void note_abort(int number) { use_stack(number), SAY("aborting"); }

static void abort_handler(void) {
  start();
  signal(SIGABRT, note_abort);
  await(store(new_queue(NULL, NULL), (void *)8, 1, 1));
}

static hsa_queue_t *parents_queue;
static hsa_signal_t parents_signal;

static void create_twice(void) {
  const char *text;
  FAILS(NOT_INITIALIZED, hsa_signal_create(0, 0, NULL, &parents_signal));
  CHECK(hsa_init() == HSA_STATUS_ERROR);
  OK(hsa_status_string(HSA_STATUS_ERROR, &text));
}

static void submit(int type) {
  uint64_t index = hsa_queue_add_write_index_relaxed(parents_queue, 1);
  ((uint32_t *)parents_queue->base_address)[16 * (index % parents_queue->size)] = type;
  hsa_signal_store_screlease(parents_queue->doorbell_signal, index);
}

static void launch(void) { submit(HSA_PACKET_TYPE_KERNEL_DISPATCH); }
static void block(void) { await(parents_signal); }
static void block_on_any(void) { await_any(parents_signal, UINT64_MAX); }
static void poll_value(void) { while (hsa_signal_load_relaxed(parents_signal)) {} }
static void drain(void) { submit(HSA_PACKET_TYPE_BARRIER_AND), block(), hsa_shut_down(); }
static void drain_at_exit(void) { atexit(drain); }
static void launch_at_exit(void) { atexit(launch); }

static int status_of_child(void (*body)(void)) {
  int status;
  if (fork() == 0) alarm(20), body(), exit(0);
  CHECK(wait(&status) > 0);
  return status;
}

static void forked_children(void) {
  start();
  parents_queue = new_queue(NULL, NULL), parents_signal = new_signal(1);
  await(store(parents_queue, allocate(host_pool, 8), 1, 1));
  CHECK(status_of_child(drain_at_exit) == 0 && status_of_child(create_twice) == 0);
  void (*const fatal[])(void) = {launch, block, block_on_any, poll_value, launch_at_exit};
  for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++) CHECK(WTERMSIG(status_of_child(fatal[i])) == SIGABRT);
  run_a_kernel();
}

static bool never_called(hsa_signal_value_t value, void *unused) { exit(1); }

static void say_goodbye(void) {
  sigset_t set;
  sigprocmask(SIG_SETMASK, NULL, &set);
  if (syscall(SYS_gettid) == getpid() && !sigismember(&set, SIGTERM)) SAY("at exit");
}

static void main_exits_with_handler(void) {
  start();
  atexit(say_goodbye);
  OK(hsa_amd_signal_async_handler(new_signal(1), HSA_SIGNAL_CONDITION_EQ, 0, never_called, NULL));
  pthread_exit(NULL);
}

static void terminate_and_stay(void *main_thread) {
  pthread_join((pthread_t)main_thread, NULL);
  kill(getpid(), SIGTERM);
  for (;;) pause();
}

static void main_exits_terminated(void) {
  start();
  OK(hsa_amd_async_function(terminate_and_stay, (void *)pthread_self()));
  pthread_exit(NULL);
}

static void note_status(hsa_status_t status, hsa_queue_t *queue, void *signal) {
  CHECK(status == HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  hsa_signal_store_screlease(*(hsa_signal_t *)signal, 0);
}

// First the device is full, and then the size is beyond any device.
static void out_of_scratch(void) {
  setenv("DOORBELL_MEMORY", "64MiB", 1);
  start();
  void *filler;
  while (hsa_amd_memory_pool_allocate(device_pool, 1 << 20, 0, &filler) == HSA_STATUS_SUCCESS) {}
  for (scratch_size = 128 << 10; scratch_size <= 512 << 10; scratch_size *= 4) {
    hsa_signal_t failed = new_signal(1);
    store(new_queue(note_status, &failed), allocate(host_pool, 8), 1, 1);
    await(failed);
  }
}

int main(int argc, char **argv) {
  code_path = argv[2];
#define SCENARIO(name) if (strcmp(argv[1], #name) == 0) return name(), 0;
  SCENARIO(any_signal) SCENARIO(large_handler_on_stack) SCENARIO(jumps_out) SCENARIO(timeouts_under_signals)
  SCENARIO(queued_signals) SCENARIO(blocked_signals) SCENARIO(terminated_in_wait) SCENARIO(other_threads_in_wait)
  SCENARIO(callback_mask) SCENARIO(own_faults) SCENARIO(unmapped) SCENARIO(protected) SCENARIO(truncated)
  SCENARIO(copy_from_gone) SCENARIO(abort_handler) SCENARIO(forked_children) SCENARIO(main_exits_with_handler)
  SCENARIO(main_exits_terminated) SCENARIO(out_of_scratch) SCENARIO(closed_pipe)
  return 2;
}
