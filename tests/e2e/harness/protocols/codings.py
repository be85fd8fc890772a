"""Content codings, by other implementations' bindings than the proxy's own code."""

import gzip
import zlib

import brotli
import zstandard

CODINGS = ["gzip", "deflate", "br", "zstd"]
_WINDOW_BITS = {"gzip": 31, "deflate": 15}


def encode(coding, text):
    encoders = {"gzip": gzip.compress, "deflate": zlib.compress, "zstd": zstandard.compress}
    return brotli.compress(text, quality=2) if coding == "br" else encoders[coding](text)


def decode(coding, body):
    decoders = {"gzip": gzip.decompress, "deflate": zlib.decompress, "br": brotli.decompress}
    return decoders.get(coding, zstandard.decompress)(body)


class Packer:
    """Encodes a stream so that each piece can be decoded as soon as it arrives."""

    def __init__(self, coding):
        if coding == "br":
            packer = brotli.Compressor(quality=2)
            self.pack, self.finish = lambda text: packer.process(text) + packer.flush(), packer.finish
            return
        if coding == "zstd":
            packer, mode = zstandard.ZstdCompressor().compressobj(), zstandard.COMPRESSOBJ_FLUSH_BLOCK
        else:
            packer, mode = zlib.compressobj(wbits=_WINDOW_BITS[coding]), zlib.Z_SYNC_FLUSH
        self.pack, self.finish = lambda text: packer.compress(text) + packer.flush(mode), packer.flush


def grpc_message(text, coding=None):
    payload = encode(coding, text) if coding else text
    return bytes([bool(coding)]) + len(payload).to_bytes(4, "big") + payload
