// As much of Micro's interface as the written source uses. Each call prints itself, and the one that FAIL counts fails.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#define TFLITE_SCHEMA_VERSION 3
#define MicroPrintf(...) (std::printf("log " __VA_ARGS__), std::puts(""))

enum TfLiteStatus { kTfLiteOk, kTfLiteError };
struct TfLiteTensor {
  union {
    void* data;
  } data;
};

struct TfLiteNode {
  struct Indices {
    int data[1];
  }* outputs;
};
struct TfLiteContext {
  TfLiteTensor* (*GetEvalTensor)(const TfLiteContext*, int);
};
struct Kernel {
  const char* op;
  const char* form = "";
  TfLiteStatus (*invoke)(TfLiteContext*, TfLiteNode*) = [](TfLiteContext*, TfLiteNode*) { return kTfLiteOk; };
};

// The interpreter computes nothing. It plays back what a test puts here: each node's operator and output.
struct Played {
  const char* op;
  uint8_t output[4096];
};
inline Played script[8];
inline uint8_t fed[4096];

#define MALLOC_CAP_SPIRAM 1024
#define MALLOC_CAP_8BIT 4
inline void* heap_caps_aligned_alloc(size_t alignment, size_t size, int caps) {
  std::printf("heap of %zu with %d\n", size, caps);
  return std::aligned_alloc(alignment, size + -size % alignment);
}

inline bool Works(const char* call, const char* argument = "") {
  static int calls = 0;
  std::printf("%s%s\n", call, argument);
  return ++calls != std::atoi(std::getenv("FAIL"));
}

inline TfLiteStatus Status(bool works) { return works ? kTfLiteOk : kTfLiteError; }

namespace tflite {

struct Model {
  uint32_t version() const { return Works("version") ? TFLITE_SCHEMA_VERSION : 2; }
};
inline const Model* GetModel(const void* data) { return static_cast<const Model*>(data); }

#define OPERATORS(X)                                                                                                   \
  X(Add, ADD) X(AssignVariable, ASSIGN_VARIABLE) X(BatchMatMul, BATCH_MATMUL) X(CallOnce, CALL_ONCE) X(Conv2D, CONV_2D) \
  X(FullyConnected, FULLY_CONNECTED) X(If, IF) X(MaxPool2D, MAX_POOL_2D) X(Neg, NEG) X(ReadVariable, READ_VARIABLE)     \
  X(Tanh, TANH) X(VarHandle, VAR_HANDLE)
#define DECLARE(Name, NAME)                     \
  constexpr char BuiltinOperator_##NAME[] = #NAME; \
  inline Kernel Register_##NAME() { return {#NAME}; }\
  inline Kernel Register_##NAME##_INT8() { return {#NAME, " for int8"}; }
OPERATORS(DECLARE)

#define ROW(Name, NAME) {#NAME},
inline Kernel kernels[] = {OPERATORS(ROW)};
inline Kernel* Named(const char* op) {
  Kernel* found = kernels;
  while (std::strcmp(found->op, op)) ++found;
  return found;
}
struct MicroOpResolver {
  const Kernel* FindOp(const char* op) const { return Named(op); }
};

template <unsigned int kRoom>
struct MicroMutableOpResolver : MicroOpResolver {
  MicroMutableOpResolver() { std::printf("resolver of %u\n", kRoom); }
  TfLiteStatus AddCustom(const char* name, Kernel*) { return Status(Works("AddCustom ", name)); }
#define ADD(Name, NAME) \
  TfLiteStatus Add##Name(const Kernel& kernel = {#NAME}) { return Status(Works("Add" #Name, (*Named(#NAME) = kernel).form)); }
  OPERATORS(ADD)
};

struct MicroAllocator {
  size_t size;
  static MicroAllocator* Create(uint8_t* arena, size_t size) {
    std::printf("arena of %zu, off by %zu\n", size, static_cast<size_t>(reinterpret_cast<uintptr_t>(arena) % 16));
    arena[size - 1] = 1;
    return Works("allocator") ? new MicroAllocator{size} : nullptr;
  }
};

struct MicroResourceVariables {
  static MicroResourceVariables* Create(MicroAllocator* allocator, int slots) {
    std::printf("table of %d in %zu\n", slots, allocator->size);
    return Works("variables") ? new MicroResourceVariables : nullptr;
  }
};

struct MicroInterpreter {
  MicroInterpreter(const Model*, const MicroOpResolver&, MicroAllocator* allocator,
                   MicroResourceVariables* variables = nullptr) {
    std::printf("interpreter in %zu %s a table\n", allocator->size, variables ? "with" : "without");
  }
  TfLiteStatus AllocateTensors() { return Status(Works("AllocateTensors")); }
  TfLiteStatus Invoke() {
    TfLiteContext context{[](const TfLiteContext*, int) { return &last; }};
    TfLiteNode::Indices outputs{};
    TfLiteNode node{&outputs};
    for (Played& played : script) {
      if (played.op == nullptr) break;
      last.data.data = played.output;
      Named(played.op)->invoke(&context, &node);
    }
    return Status(Works("Invoke"));
  }
  TfLiteTensor* input(size_t) { return &first; }
  TfLiteTensor* output(size_t) { return &last; }
  static inline TfLiteTensor first{{fed}}, last{};
};

}  // namespace tflite
