"""The functions of the headers, under their own names.

c_api.h has a module for each of its sections: `graphs`, `shapes`, `attributes`, `drafts`,
`importing`, `sessions` and `settings`. eager/c_api.h is in `eager`, c_saved_model_api.h in
`saved_models`, and csm.h in `extras`. `calls` has the warm paths of all, and `plain` what the shim
has in C.
"""
