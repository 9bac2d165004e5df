/* What compiled ops can ask of tapegrad. Cython code uses it through tapegrad_op.pxd. */
#ifndef TAPEGRAD_H
#define TAPEGRAD_H

#include <Python.h>
#include <stdint.h>

/* Later versions only add members at the end. */
#define TAPEGRAD_API_VERSION 1
#define TAPEGRAD_API_CAPSULE "tapegrad._C._c_api"

typedef void (*TapegradTask)(void* context, int64_t index);

typedef struct {
  int version;
  void (*parallel_for)(int64_t count, TapegradTask task, void* context);
} TapegradApi;

static inline const TapegradApi** tapegrad_api_slot(void) {
  static const TapegradApi* api = NULL;
  return &api;
}

/* Call it once in each file, with the GIL, before anything else. On failure it sets an error and gives -1. */
static inline int tapegrad_import(void) {
  const TapegradApi* api = (const TapegradApi*)PyCapsule_Import(TAPEGRAD_API_CAPSULE, 0);
  if (api == NULL) return -1;
  if (api->version < TAPEGRAD_API_VERSION) {
    PyErr_SetString(PyExc_ImportError, "this op was built against a newer tapegrad; upgrade tapegrad");
    return -1;
  }
  *tapegrad_api_slot() = api;
  return 0;
}

/* Calls task(context, index) for each index in [0, count) on tapegrad's threads. Needs no GIL. */
static inline void tapegrad_parallel_for(int64_t count, TapegradTask task, void* context) {
  const TapegradApi* api = *tapegrad_api_slot();
  if (api != NULL) {
    api->parallel_for(count, task, context);
  } else {
    for (int64_t index = 0; index < count; ++index) task(context, index);
  }
}

#endif
