"""Receives RoCEv2 streams into NumPy arrays, and opens recordings."""
from ._native import Config, ConfigError, Error, StreamConfig, load_config, parse_config, version
from .buffer import Buffer, BufferInfo, Hole, Message, Sender
from .receiver import Receiver, Stream
from .recording import Part, Recording, open_recording

__version__ = version
__all__ = ["Buffer", "BufferInfo", "Config", "ConfigError", "Error", "Hole", "Message", "Part", "Receiver",
           "Recording", "Sender", "Stream", "StreamConfig", "load_config", "open_recording", "parse_config"]
