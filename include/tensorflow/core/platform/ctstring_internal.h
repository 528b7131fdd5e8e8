/* Where TensorFlow defines the TF_TString_* functions. Some hosts include it by this name. */

#include <tensorflow/core/platform/ctstring.h>
