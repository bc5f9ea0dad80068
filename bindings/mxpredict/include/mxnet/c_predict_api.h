/* MXNet's C predict interface, served by Tenure. A program that was built against MXNet's header only has to be linked
 * with libtenure_mxpredict in place of libmxnet. New programs are better served by TnPredictor in <tenure/c_api.h>.
 *
 * Functions return 0, or -1 with a message in MXGetLastError. Input i has the dimensions from
 * dimensions[offsets[i]] up to dimensions[offsets[i + 1]]. Sizes count elements, except those of files.
 * A predictor handle is for one thread at a time; different handles may be used at once, and freed in any order. */
#ifndef TENURE_MXNET_C_PREDICT_API_H
#define TENURE_MXNET_C_PREDICT_API_H

#include <stdbool.h>
#include <stdint.h>

#define MXNET_DLL __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef uint32_t mx_uint;
typedef float mx_float;
typedef void* PredictorHandle;
typedef void* NDListHandle;
typedef void* NDArrayHandle;
typedef void (*PredMonitorCallback)(const char*, NDArrayHandle, void*);

MXNET_DLL const char* MXGetLastError(void);

/** A parameter that the file lacks is an error. `device_type` 1 is the CPU, and 2 a GPU. */
MXNET_DLL int MXPredCreate(const char* symbol, const void* params, int params_size, int device_type, int device_id,
                           uint32_t input_count, const char** names, const uint32_t* offsets,
                           const uint32_t* dimensions, PredictorHandle* out);

/** Also gives types to inputs, by name and TnDType number. The others are float32. */
MXNET_DLL int MXPredCreateEx(const char* symbol, const void* params, int params_size, int device_type, int device_id,
                             uint32_t input_count, const char** names, const uint32_t* offsets,
                             const uint32_t* dimensions, uint32_t typed_count, const char** typed_names,
                             const int* types, PredictorHandle* out);

/** The outputs are those of the named nodes. */
MXNET_DLL int MXPredCreatePartialOut(const char* symbol, const void* params, int params_size, int device_type,
                                     int device_id, uint32_t input_count, const char** names, const uint32_t* offsets,
                                     const uint32_t* dimensions, uint32_t output_count, const char** output_nodes,
                                     PredictorHandle* out);

/** Fills `out` with `count` handles that share the weights. Each has inputs of its own. */
MXNET_DLL int MXPredCreateMultiThread(const char* symbol, const void* params, int params_size, int device_type,
                                      int device_id, uint32_t input_count, const char** names, const uint32_t* offsets,
                                      const uint32_t* dimensions, int count, PredictorHandle* out);

/** A new handle on the same weights, with new shapes for the named inputs. The other inputs are shared. */
MXNET_DLL int MXPredReshape(uint32_t input_count, const char** names, const uint32_t* offsets,
                            const uint32_t* dimensions, PredictorHandle handle, PredictorHandle* out);

/** `*shape` lasts as long as the handle. */
MXNET_DLL int MXPredGetOutputShape(PredictorHandle handle, uint32_t index, uint32_t** shape, uint32_t* rank);
MXNET_DLL int MXPredGetOutputType(PredictorHandle handle, uint32_t index, int* type);

/** For an input that was named at creation. Values are converted to its type, which must hold them. */
MXNET_DLL int MXPredSetInput(PredictorHandle handle, const char* name, const float* data, uint32_t size);
MXNET_DLL int MXPredForward(PredictorHandle handle);

/** A compiled graph is a single step, so step 0 runs all of it. */
MXNET_DLL int MXPredPartialForward(PredictorHandle handle, int step, int* steps_left);

/** Waits for the last forward pass. It fails if the output depends on an input that had not been set. */
MXNET_DLL int MXPredGetOutput(PredictorHandle handle, uint32_t index, float* data, uint32_t size);

/** Not supported, and always fails: ask for inner outputs with MXPredCreatePartialOut. */
MXNET_DLL int MXPredSetMonitorCallback(PredictorHandle handle, PredMonitorCallback callback, void* user_data,
                                       bool monitor_all);

MXNET_DLL int MXPredFree(PredictorHandle handle);

MXNET_DLL int MXNDListCreate(const char* bytes, int size, NDListHandle* out, uint32_t* count);

/** All the results belong to the list. */
MXNET_DLL int MXNDListGet(NDListHandle handle, uint32_t index, const char** name, const float** data,
                          const uint32_t** shape, uint32_t* rank);
MXNET_DLL int MXNDListFree(NDListHandle handle);

#ifdef __cplusplus
}
#endif

#endif
