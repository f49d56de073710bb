"""Mean shift segmentation on OpenCL and on the CPU, with identical labels on every device."""

import pkgutil

# Python started in a checkout finds this folder first, and the compiled parts only where installed.
__path__ = pkgutil.extend_path(__path__, __name__)

from pymsocl.threads import load_openmp

load_openmp()

from pymsocl.api import fit_kernels, hierarchy, segment, segment_volume, smooth
from pymsocl.backends.device import Device, devices
from pymsocl.backends.protocol import DeviceError
from pymsocl.compare.comparison import compare_devices
from pymsocl.compare.report import Comparison
from pymsocl.hierarchies.tree import Hierarchy
from pymsocl.io.errors import FileError
from pymsocl.io.reading import read_image, read_volume
from pymsocl.io.video_reading import Video, read_video
from pymsocl.options.anisotropic import Anisotropic
from pymsocl.options.settings import Settings
from pymsocl.raster.result import RasterSegmentation
from pymsocl.raster.segmentation import segment_raster
from pymsocl.results.ellipses import Ellipses
from pymsocl.results.segmentation import Segmentation
from pymsocl.unpickling import register_former_names
from pymsocl.video.segmentation import segment_video

register_former_names()

__version__ = "0.5.0"
__all__ = [
    "Anisotropic",
    "Comparison",
    "Device",
    "DeviceError",
    "Ellipses",
    "FileError",
    "Hierarchy",
    "RasterSegmentation",
    "Segmentation",
    "Settings",
    "Video",
    "compare_devices",
    "devices",
    "fit_kernels",
    "hierarchy",
    "read_image",
    "read_video",
    "read_volume",
    "segment",
    "segment_raster",
    "segment_video",
    "segment_volume",
    "smooth",
]
