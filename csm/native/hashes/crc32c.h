/* CRC-32C (Castagnoli), by the CPU's own instruction where it has one. */
#ifndef CSM_CRC32C_H
#define CSM_CRC32C_H

#include <stddef.h>
#include <stdint.h>

/* Call once, before any of the others. */
void csm_crc32c_init(void);

/* The CRC of what gave `crc` (0 for nothing), followed by `size` more bytes. */
uint32_t csm_crc32c(uint32_t crc, const void *data, size_t size);

/* The same by tables alone, as on a CPU without the instruction. */
uint32_t csm_crc32c_portable(uint32_t crc, const void *data, size_t size);

/* The CRC of two runs of bytes end to end, from the CRC of each. */
uint32_t csm_crc32c_join(uint32_t first, uint32_t second, uint64_t second_size);

#endif
