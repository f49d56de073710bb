"""Carries a movie's sound over into another, in step with the frames."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

from pymsocl.io.video_reading import Clock, opened

AAC_RATES = (8000, 16000, 22050, 32000, 44100, 48000)
BITS_PER_CHANNEL = 96_000


@contextmanager
def copying_sound(
    source: Path | None, target: Any
) -> Iterator[Callable[[Fraction, Fraction | None], None]]:
    """Add an AAC track for each of the source's, which every container and player takes.

    It gives a function of the first frame's time, and of how far from there to copy (None: all).
    """
    if source is None:
        yield lambda origin, until: None
        return
    with opened(source) as (container, _):
        heard = [each for each in container.streams.audio if each.codec_context]
        tracks = {each.index: _add_track(target, each) for each in heard}

    reached = Fraction(0)
    with closing(_timed_sound(source, tracks)) as frames:

        def copy(origin: Fraction, until: Fraction | None) -> None:
            nonlocal reached
            while (until is None or reached <= until) and (item := next(frames, None)):
                track, frame, start = item
                if (reached := start - origin) >= 0:
                    frame.time_base = Fraction(1, frame.sample_rate)
                    frame.pts = round(reached * frame.sample_rate)
                    target.mux(track.encode(frame))
            for track in tracks.values() if until is None else ():
                target.mux(track.encode(None))

        yield copy


def _add_track(target: Any, heard: Any) -> Any:
    channels = heard.codec_context.channels
    layout = {1: "mono", 6: "5.1", 8: "7.1"}.get(channels, "stereo")
    track = target.add_stream(
        "aac",
        heard.codec_context.rate if heard.codec_context.rate in AAC_RATES else 48000,
        layout=layout,
    )
    track.codec_context.bit_rate = (
        min(BITS_PER_CHANNEL, 4 * track.codec_context.rate) * track.codec_context.channels
    )
    track.metadata.update({key: text for key, text in heard.metadata.items() if key == "language"})
    return track


def _timed_sound(
    source: Path, tracks: dict[int, Any]
) -> Generator[tuple[Any, Any, Fraction], None, None]:
    with opened(source) as (container, _):
        clocks = {index: Clock(container) for index in tracks}
        for packet in (
            container.demux([container.streams[index] for index in tracks]) if tracks else ()
        ):
            for frame in packet.decode():
                stated = None if frame.pts is None else frame.pts * packet.time_base
                length, index = Fraction(frame.samples, frame.sample_rate), packet.stream.index
                yield tracks[index], frame, clocks[index].start_of(stated, length)
