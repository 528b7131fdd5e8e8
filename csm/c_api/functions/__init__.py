"""The functions of the headers, under their own names.

c_api.h has a module for each of its sections: `graphs`, `shapes`, `constants`, `attributes`,
`definitions`, `drafts`, `editing`, `importing`, `library`, `extracting`, `sessions`,
`named_sessions` and `settings`. eager/c_api.h is in `eager`, over `eager_dispatch` and
`eager_kernels`. c_saved_model_api.h is in `saved_models`, and csm.h in `extras`. `calls` has the
warm paths of models, and `plain` what the shim has in C.
"""
