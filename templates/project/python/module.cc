#include "jaxkit/module.h"

NB_MODULE(_native, module) { jaxkit::DefineModule(module); }
