/* The part of the experimental API that hosts use to set up a session. */

#ifndef TENSORFLOW_C_C_API_EXPERIMENTAL_H_
#define TENSORFLOW_C_C_API_EXPERIMENTAL_H_

#include <tensorflow/c/c_api.h>
#include <tensorflow/c/eager/c_api.h>

CSM_BEGIN_DECLARATIONS

/* A ConfigProto for TF_SetConfig, and RunOptions for TF_SessionRun. libcsm heeds none of these
 * choices, nor TF_EnableXLACompilation. */
CSM_API CSM_OWNED TF_Buffer* TF_CreateConfig(unsigned char enable_xla, unsigned char allow_growth,
                                             unsigned int cpu_count);
CSM_API CSM_OWNED TF_Buffer* TF_CreateRunOptions(unsigned char enable_full_trace);
CSM_API void TF_EnableXLACompilation(TF_SessionOptions* options, unsigned char enable);

CSM_UNIMPLEMENTED TF_Library* TF_LoadPluggableDeviceLibrary(const char* file, TF_Status* status);
CSM_UNIMPLEMENTED void TF_DeletePluggableDeviceLibraryHandle(TF_Library* library);

CSM_END_DECLARATIONS

#endif
