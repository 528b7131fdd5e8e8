/* Compiles every microkernel for the instruction set of the file that includes this one. */
#include "formats.h"
#include "tile.h"

#include "elementary.h"
#include "elementary_doubles.h"
#include "trigonometry.h"
#include "layout.h"
#include "maps.h"
#include "product.h"
#include "window.h"
#include "winograd.h"

#include "fourier.h"
#include "integer.h"

static const csm_microkernels MICROKERNELS = {
    .name = VARIANT,
    .lanes = LANES,
    .tile_rows = TILE_ROWS,
    .panel_width = PANEL_VECTORS * LANES,
    .multiply = multiply,
    .multiply_row_widening = multiply_row_widening,
    .multiply_by_columns = multiply_by_columns,
    .claim = claim,
    .multiply_doubles = multiply_doubles,
    .slide = slide,
    .slide_doubles = slide_doubles,
    .slide_three = slide_three,
    .filter_to_points = filter_to_points,
    .image_to_points = image_to_points,
    .points_to_image = points_to_image,
    .suspect_windows = suspect_windows,
    .transpose = transpose,
    .copy_padded = copy_padded,
    .fourier = fourier,
    .maps = MAPS,
    .integers = &INTEGER_KERNELS,
};
