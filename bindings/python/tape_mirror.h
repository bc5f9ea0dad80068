// The tape keeps a custom operator's Python objects alive, and users' code may refer from those back to the operator's
// result. For the length of each full collection, Python lists mirror the tape, so that the collector sees such a
// cycle. All of these need the GIL.
#pragma once

#include "bindings/python/call.h"

namespace tn::python {

// `destroy` identifies this binding's operators, and `object_of` gives the Python object in one's `user`.
// Only the first call has an effect.
void MirrorTapeInCollections(void (*destroy)(void*), PyObject* (*object_of)(void* user));

// What the array's handle keeps alive, or null. Only the one object that owns the handle may report it.
PyObject* MirroredEntryOf(TnHandle array);

// The tape may have changed. Until the next collection, all that it holds then counts as alive.
void DistrustTapeMirror() noexcept;

}  // namespace tn::python
