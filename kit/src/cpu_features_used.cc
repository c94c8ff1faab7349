// Compiled with the kernels' own options. It holds data and no code, so it runs anywhere.

#include "cpu_features.h"

// A macro that is defined spells "1", and any other its own name.
#define JAXKIT_SPELL(value) #value
#define JAXKIT_IS_USED(name, macro, ...) JAXKIT_SPELL(macro)[0] == '1',

const bool kJaxkitUsesFeature[] = {JAXKIT_CPU_FEATURES(JAXKIT_IS_USED)};
