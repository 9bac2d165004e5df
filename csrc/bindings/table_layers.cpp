// Rows for convolutions, pooling, channel norms and recurrent layers.
#include "bindings/function.h"

namespace tg::python {

void bind_layers(Table&) {}

}  // namespace tg::python
