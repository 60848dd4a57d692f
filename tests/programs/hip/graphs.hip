// Streams, events, callbacks and graphs.
#include "checks.h"

using Ints = std::vector<int>;

__global__ void twice(int* value) { *value *= 2; }
__global__ void spin(float* value, int turns) {
  while (turns--) *value = sinf(*value);
}

void count(void* calls) { ++*static_cast<int*>(calls); }

int launched(hipGraphExec_t executable, int* value) {
  OK(hipGraphLaunch(executable, 0));
  return fetch(value, 1)[0];
}

float milliseconds(int turns) {
  hipEvent_t start, stop;
  OK(hipEventCreate(&start));
  OK(hipEventCreate(&stop));
  float time, *value = zeros<float>(1);
  GIVES(hipErrorInvalidHandle, hipEventElapsedTime(&time, start, stop));
  OK(hipEventRecord(start));
  spin<<<1, 1>>>(value, turns);
  OK(hipEventRecord(stop));
  OK(hipEventSynchronize(stop));
  OK(hipEventElapsedTime(&time, start, stop));
  return time;
}

void events_and_callbacks(hipStream_t stream) {
  const float brief = milliseconds(1);
  EXPECT(brief > 0 && brief == milliseconds(1) && milliseconds(300) > 2 * brief);
  int calls = 0;
  OK(hipLaunchHostFunc(stream, count, &calls));
  OK(hipStreamAddCallback(
      stream, [](hipStream_t, hipError_t status, void* data) { *(int*)data += 10 + status; },
      &calls, 0));
  OK(hipStreamSynchronize(stream));
  EXPECT(calls == 11);
}

void capture(hipStream_t stream) {
  hipStream_t side;
  hipEvent_t fork, join;
  OK(hipStreamCreateWithFlags(&side, hipStreamNonBlocking));
  OK(hipEventCreate(&fork));
  OK(hipEventCreate(&join));
  int *value = zeros<int>(1), *scratch, calls = 0;
  hipGraph_t graph;
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  add<<<1, 1, 0, stream>>>(value, 3);
  OK(hipEventRecord(fork, stream));
  OK(hipStreamWaitEvent(side, fork));
  OK(hipMallocAsync(&scratch, 4, side));
  OK(hipMemcpyAsync(scratch, value, 4, hipMemcpyDefault, side));
  twice<<<1, 1, 0, side>>>(scratch);
  OK(hipMemcpyAsync(value, scratch, 4, hipMemcpyDefault, side));
  OK(hipFreeAsync(scratch, side));
  OK(hipLaunchHostFunc(stream, count, &calls));
  OK(hipEventRecord(join, side));
  OK(hipStreamWaitEvent(stream, join));
  OK(hipStreamEndCapture(stream, &graph));
  size_t nodes, edges;
  OK(hipGraphGetNodes(graph, nullptr, &nodes));
  OK(hipGraphGetEdges(graph, nullptr, nullptr, &edges));
  EXPECT(nodes == 7 && edges == 6 && fetch(value, 1)[0] == 0);
  hipGraphExec_t executable;
  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  OK(hipGraphDestroy(graph));
  EXPECT(launched(executable, value) == 6 && launched(executable, value) == 18 && calls == 2);
  OK(hipGraphExecDestroy(executable));

  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  GIVES(hipErrorStreamCaptureUnsupported, hipMalloc(&scratch, 4));
  GIVES(hipErrorStreamCaptureInvalidated, hipStreamEndCapture(stream, &graph));
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
  OK(hipMalloc(&scratch, 4));
  GIVES(hipErrorStreamCaptureImplicit, hipMemcpy(scratch, value, 4, hipMemcpyDefault));
  GIVES(hipErrorStreamCaptureInvalidated, hipStreamEndCapture(stream, &graph));
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  OK(hipEventRecord(fork, stream));
  OK(hipStreamWaitEvent(side, fork));
  twice<<<1, 1, 0, side>>>(value);
  GIVES(hipErrorStreamCaptureUnjoined, hipStreamEndCapture(stream, &graph));
}

void nodes() {
  int *value = zeros<int>(1), amount = 1;
  void* arguments[] = {&value, &amount};
  hipGraph_t graph, child;
  hipGraphNode_t adding, doubling, filling, inner;
  OK(hipGraphCreate(&graph, 0));
  OK(hipGraphCreate(&child, 0));
  hipKernelNodeParams kernel{.func = (void*)twice, .kernelParams = arguments};
  OK(hipGraphAddKernelNode(&inner, child, nullptr, 0, &kernel));
  // They are added in the reverse of their order.
  OK(hipGraphAddChildGraphNode(&doubling, graph, nullptr, 0, child));
  kernel.func = (void*)add;
  OK(hipGraphAddKernelNode(&adding, graph, nullptr, 0, &kernel));
  hipMemsetParams fill{.dst = value, .elementSize = 4, .height = 1, .value = 10, .width = 1};
  OK(hipGraphAddMemsetNode(&filling, graph, nullptr, 0, &fill));
  hipGraphNode_t earlier[] = {filling, adding}, later[] = {adding, doubling};
  OK(hipGraphAddDependencies(graph, earlier, later, 2));
  amount = 5;
  hipGraphExec_t executable;
  OK(hipGraphInstantiateWithFlags(&executable, graph, 0));
  EXPECT(launched(executable, value) == 22);
  OK(hipGraphExecKernelNodeSetParams(executable, adding, &kernel));
  EXPECT(launched(executable, value) == 30);
  OK(hipGraphNodeSetEnabled(executable, filling, 0));
  EXPECT(launched(executable, value) == 70);
  OK(hipGraphKernelNodeGetParams(adding, &kernel));
  EXPECT(kernel.func == (void*)add && *(int*)kernel.kernelParams[1] == 1);

  hipGraphNode_t culprit;
  hipGraphExecUpdateResult outcome;
  OK(hipGraphExecUpdate(executable, graph, &culprit, &outcome));
  EXPECT(launched(executable, value) == 142);
  GIVES(hipErrorGraphExecUpdateFailure, hipGraphExecUpdate(executable, child, &culprit, &outcome));
  EXPECT(outcome == hipGraphExecUpdateErrorTopologyChanged);
  OK(hipGraphAddDependencies(graph, &doubling, &filling, 1));
  GIVES(hipErrorInvalidValue, hipGraphInstantiateWithFlags(&executable, graph, 0));
}

int main() {
  hipStream_t stream;
  OK(hipStreamCreate(&stream));
  events_and_callbacks(stream);
  capture(stream);
  nodes();
  OK(hipStreamDestroy(stream));
  GIVES(hipErrorContextIsDestroyed, hipStreamSynchronize(stream));
  puts("passed");
}
