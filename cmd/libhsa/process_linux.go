package main

/*
#cgo LDFLAGS: -Wl,-wrap,pthread_create

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

// Go starts its threads through this wrapper, which is how they are told from the program's. One that is not listed
// counts as the program's, which can only hide a deadlock.
static long own_threads[4096];
static unsigned own_count;
static int starting; // threads that may exist already, but have yet to list themselves

struct start {
  void *(*function)(void *);
  void *argument;
};

static void *start_listed(void *p) {
  struct start start = *(struct start *)p;
  free(p);
  unsigned place = __atomic_fetch_add(&own_count, 1, __ATOMIC_RELAXED);
  if (place < sizeof own_threads / sizeof *own_threads) {
    __atomic_store_n(&own_threads[place], syscall(SYS_gettid), __ATOMIC_RELAXED);
  }
  __atomic_fetch_sub(&starting, 1, __ATOMIC_SEQ_CST);
  return start.function(start.argument);
}

extern __typeof__(pthread_create) __real_pthread_create;

__attribute__((visibility("hidden"))) int __wrap_pthread_create(
    pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *), void *argument) {
  struct start *start = malloc(sizeof *start);
  if (!start) return __real_pthread_create(thread, attributes, function, argument);
  *start = (struct start){function, argument};
  __atomic_fetch_add(&starting, 1, __ATOMIC_SEQ_CST);
  int failure = __real_pthread_create(thread, attributes, start_listed, start);
  if (failure) free(start), __atomic_fetch_sub(&starting, 1, __ATOMIC_SEQ_CST);
  return failure;
}

// The wait is for a second at most, since pthread_create may need a lock that the program holds.
static _Bool owns_thread(long thread) {
  for (int pauses = 0; pauses < 1000 && __atomic_load_n(&starting, __ATOMIC_SEQ_CST); pauses++) usleep(1000);
  for (unsigned i = 0; i < sizeof own_threads / sizeof *own_threads; i++) {
    if (__atomic_load_n(&own_threads[i], __ATOMIC_RELAXED) == thread) return 1;
  }
  return 0;
}

// SIGUSR1 is not left to os/signal, which would unblock it on a thread of Go's, and take it from a program that begins
// to use it later. This handler is simply replaced then.
static sem_t requests;
static pid_t listener;

static void post_request(int number) {
  if (getpid() == listener) {
    sem_post(&requests);
  } else {
    signal(number, SIG_DFL);
    raise(number);
  }
}

static _Bool catch_requests(void) {
  struct sigaction old, ours = {.sa_handler = post_request, .sa_flags = SA_RESTART | SA_ONSTACK};
  if (sigaction(SIGUSR1, NULL, &old) != 0 || old.sa_handler != SIG_DFL) return 0;
  listener = getpid();
  return sem_init(&requests, 0, 0) == 0 && sigaction(SIGUSR1, &ours, NULL) == 0;
}

// Serves a SIGUSR1 that a sleeper has taken, if it is ours. The wait that is to be described then stays as it is.
static _Bool take_request(void) {
  struct sigaction current;
  return sigaction(SIGUSR1, NULL, &current) == 0 && current.sa_handler == post_request && sem_post(&requests) == 0;
}

static void await_request(void) {
  while (sem_wait(&requests) != 0) {}
}
*/
import "C"

func (host) OwnsThread(thread uint64) bool { return bool(C.owns_thread(C.long(thread))) }

func takeRequest() bool { return bool(C.take_request()) }

func (host) OnRequest(f func()) {
	if !C.catch_requests() {
		return
	}
	go func() {
		for {
			C.await_request()
			f()
		}
	}()
}
