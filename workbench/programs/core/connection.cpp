#include "connection.hpp"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace {

constexpr u64 kDeinitialized = 4, kNoDevice = 100, kUnknown = 999;  // of hipError_t
constexpr int kServersDescriptor = 3;

struct Message {
  char name[128];  // empty when a callback has returned
  u64 registers[6];
  StackWords stack;
};

// What the server asks of this process while it works on a call.
struct Order {
  enum : u64 {
    finish,
    read,
    write,
    length,
    allocate,
    map,
    unmap,
    print,
    look_up,
    folder,
    call
  } kind;
  u64 a, b, c, d;
};

struct Registration {
  Call call;
  bool is_sent;
};

// Each thread has a line of its own to the server. `control` only carries new lines, and tells the
// server by closing that the program has ended.
pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_key_t line_closer;
thread_local int line = -1;
int control = -1;
bool has_ended = false;
Registration* registrations = nullptr;
u64 registered = 0, capacity = 0, first_unsent = 0;

struct Lock {
  Lock() { pthread_mutex_lock(&mutex); }
  ~Lock() { pthread_mutex_unlock(&mutex); }
};

enum class Moved { all, bad_address, broken };

// Where the program's pointer is bad, other bytes take their place, so the line stays in step.
Moved move(bool sending, u64 address, u64 size) {
  char filler[512];
  Moved result = Moved::all;
  while (size) {
    const bool is_bad = result == Moved::bad_address;
    void* const place =
        is_bad ? memset(filler, 0, sizeof filler) : reinterpret_cast<void*>(address);
    const u64 most = is_bad && size > sizeof filler ? sizeof filler : size;
    const ssize_t done =
        sending ? send(line, place, most, MSG_NOSIGNAL) : recv(line, place, most, 0);
    if (done > 0)
      address += done, size -= done;
    else if (done < 0 && errno == EFAULT && !is_bad)
      result = Moved::bad_address;
    else if (done == 0 || errno != EINTR)
      return Moved::broken;
  }
  return result;
}

template <class T>
bool put(const T& value) {
  return move(true, reinterpret_cast<u64>(&value), sizeof value) == Moved::all;
}

bool put_with_descriptor(int socket, u64 value, int descriptor) {
  alignas(cmsghdr) char space[CMSG_SPACE(sizeof descriptor)] = {};
  iovec data{&value, sizeof value};
  msghdr message{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = space, .msg_controllen = sizeof space};
  cmsghdr* const header = CMSG_FIRSTHDR(&message);
  *header = {CMSG_LEN(sizeof descriptor), SOL_SOCKET, SCM_RIGHTS};
  memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);
  return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) > 0;
}

// `c` rows of `b` bytes, `d` apart from address `a`.
bool move_rows(const Order& order) {
  u64 is_good = true;
  for (u64 row = 0; row < order.c; ++row) {
    const Moved moved = move(order.kind == Order::read, order.a + row * order.d, order.b);
    if (moved == Moved::broken) return false;
    is_good &= moved == Moved::all;
  }
  return put(is_good);
}

// Pinned and managed memory, which both processes map.
bool map_shared(u64 size) {
  const int file = memfd_create("hip", MFD_CLOEXEC);
  void* place = MAP_FAILED;
  if (file >= 0 && !ftruncate(file, size))
    place = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  const bool is_sent =
      place == MAP_FAILED ? put(u64{0}) : put_with_descriptor(line, u64(place), file);
  if (file >= 0) close(file);
  return is_sent;
}

// Through the program's own stdio, so that the text keeps its place among the program's.
bool print(FILE* stream, u64 size) {
  char text[4096];
  for (u64 part; (part = size < sizeof text ? size : sizeof text); size -= part) {
    if (move(false, u64(text), part) != Moved::all) return false;
    fwrite(text, 1, part, stream);
  }
  fflush(stream);
  return true;
}

bool obey(const Order& order) {
  char* const address = reinterpret_cast<char*>(order.a);
  switch (order.kind) {
    case Order::read:
    case Order::write:
      return move_rows(order);
    case Order::length:
      return put(u64{strlen(address)});
    case Order::allocate:
      return put(malloc(order.a));
    case Order::map:
      return map_shared(order.a);
    case Order::unmap:
      return munmap(address, order.b), true;
    case Order::print:
      return print(order.a == STDERR_FILENO ? stderr : stdout, order.b);
    case Order::look_up:
      return put(dlsym(dlopen("libamdhip64.so", RTLD_LAZY | RTLD_NOLOAD), address));
    case Order::folder: {
      static char path[PATH_MAX];  // The server asks for one thread at a time.
      return put(getcwd(path, sizeof path));
    }
    case Order::call:
      reinterpret_cast<void (*)(u64, u64, u64)>(order.a)(order.b, order.c, order.d);
      return put(Message{});
    default:
      return false;
  }
}

bool exchange(const Call& call, u64& result) {
  Message message{.stack = call.stack};
  strncpy(message.name, call.name, sizeof message.name - 1);
  memcpy(message.registers, call.registers, sizeof message.registers);
  if (!put(message)) return false;
  for (Order order; move(false, u64(&order), sizeof order) == Moved::all;) {
    if (order.kind == Order::finish) return result = order.a, true;
    if (!obey(order)) break;
  }
  return false;
}

// The shell leaves the server running and ends, so the program has no child that it did not make.
bool start_server(const char* command) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) return false;
  const int theirs = fcntl(ends[1], F_DUPFD_CLOEXEC, kServersDescriptor + 1);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs, kServersDescriptor);
  const char* words[] = {"sh", "-c", command, nullptr};
  pid_t shell;
  if (!posix_spawn(&shell, "/bin/sh", &actions, nullptr, const_cast<char**>(words), environ))
    TEMP_FAILURE_RETRY(waitpid(shell, nullptr, 0));
  posix_spawn_file_actions_destroy(&actions);
  close(theirs);
  close(ends[1]);
  control = ends[0];
  return true;
}

bool open_line() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) return false;
  const bool is_sent = put_with_descriptor(control, 0, ends[1]);
  close(ends[1]);
  line = ends[0];
  pthread_setspecific(line_closer, &line);
  return is_sent;
}

void close_line(void*) {
  if (line >= 0) close(line);
  line = -1;
}

u64 failure(u64 status, const char* reason) {
  static bool has_spoken = false;
  if (!__atomic_exchange_n(&has_spoken, true, __ATOMIC_RELAXED))
    fprintf(stderr, "workbench: %s\n", reason);
  return status;
}

u64 lost() { return failure(kUnknown, "the process that emulates the GPU cannot be reached"); }

// Zero once this thread can make a call.
u64 prepare() {
  const Lock lock;
  if (has_ended) return kDeinitialized;
  if (control < 0) {
    const char* const command = getenv("WORKBENCH_HIP_SERVER");
    if (!command) return failure(kNoDevice, "run this program under `workbench exec`");
    if (!start_server(command)) return lost();
  }
  if (line < 0 && !open_line()) return lost();
  for (u64 ignored; first_unsent < registered; ++first_unsent) {
    Registration& next = registrations[first_unsent];
    if (!next.is_sent && !(next.is_sent = exchange(next.call, ignored))) return lost();
  }
  return 0;
}

// As on a GPU, a child cannot use its parent's device. It gets a new one.
void leave_parents_server() {
  close_line(nullptr);
  if (control >= 0) close(control);
  control = -1;
  first_unsent = 0;
  for (u64 index = 0; index < registered; ++index) registrations[index].is_sent = false;
  mutex = PTHREAD_MUTEX_INITIALIZER;
}

__attribute__((constructor)) void begin() {
  pthread_key_create(&line_closer, close_line);
  pthread_atfork(nullptr, nullptr, leave_parents_server);
}

// Whoever waits for the program then finds the capture complete.
__attribute__((destructor)) void end() {
  __atomic_store_n(&has_ended, true, __ATOMIC_RELAXED);
  if (control < 0) return;
  shutdown(control, SHUT_WR);
  pollfd closed{control, POLLIN};
  TEMP_FAILURE_RETRY(poll(&closed, 1, -1));
}

}  // namespace

u64 forward(const Call& call) {
  const int programs_errno = errno;
  u64 result = prepare();
  const bool is_answered = !result && exchange(call, result);
  if (!is_answered && !result) result = has_ended ? kDeinitialized : lost();
  errno = programs_errno;
  const bool gives_text = strstr(call.name, "hipGetError") || strstr(call.name, "hiprtcGetError");
  return !is_answered && gives_text ? u64("the emulated GPU cannot be reached") : result;
}

void remember(const Call& registration) {
  const Lock lock;
  if (registered == capacity) {
    capacity = 2 * capacity + 64;
    registrations =
        static_cast<Registration*>(realloc(registrations, capacity * sizeof(Registration)));
    if (!registrations) abort();
  }
  registrations[registered++] = {registration, false};
}

void forget(const Call& unregistration) {
  bool is_known = false;
  {
    const Lock lock;
    u64 kept = 0;
    for (u64 index = 0; index < registered; ++index)
      if (registrations[index].call.registers[0] == unregistration.registers[0])
        is_known |= registrations[index].is_sent;
      else
        registrations[kept++] = registrations[index];
    registered = kept;
    first_unsent = 0;
  }
  if (is_known) forward(unregistration);
}
