"""Mean shift segmentation on OpenCL and on the CPU, with identical labels on every device."""

import pkgutil

# Python started in a checkout finds this folder first, and the compiled parts only where installed.
__path__ = pkgutil.extend_path(__path__, __name__)

from pymsocl.backend import DeviceError
from pymsocl.comparison import compare_devices
from pymsocl.comparison_report import Comparison
from pymsocl.device import Device, devices
from pymsocl.ellipses import Ellipses, fit_kernels
from pymsocl.handles import Anisotropic
from pymsocl.raster.result import RasterSegmentation
from pymsocl.raster.segmentation import segment_raster
from pymsocl.reading import FileError, read_image, read_volume
from pymsocl.result import Segmentation
from pymsocl.segmentation import hierarchy, segment, segment_volume, smooth
from pymsocl.settings import Settings
from pymsocl.tree import Hierarchy
from pymsocl.video import segment_video
from pymsocl.video_reading import Video, read_video

__version__ = "0.3.0"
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
