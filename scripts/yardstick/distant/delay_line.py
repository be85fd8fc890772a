"""usage: delay_line.py DEVICE MILLISECONDS

Hands each IPv4 packet of a TUN device back after a delay, with its addresses swapped. The far end of the device is then
this machine, a round trip away. TCP's handshake and slow start take their real time, which they would not with a relay
of streams. It does netem's job, since some kernels lack that.
"""

import collections
import contextlib
import fcntl
import os
import select
import struct
import sys
import time

TUNSETIFF, TUNSETOFFLOAD = 0x400454CA, 0x400454D0
IFF_TUN, IFF_NO_PI, IFF_VNET_HDR = 0x1, 0x1000, 0x4000
TUN_F_CSUM, TUN_F_TSO4 = 0x1, 0x2
IP_HEADER = 10  # After the virtio header.
SOURCE, DESTINATION = slice(IP_HEADER + 12, IP_HEADER + 16), slice(IP_HEADER + 16, IP_HEADER + 20)


def open_device(name: str) -> int:
    device = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TUN | IFF_NO_PI | IFF_VNET_HDR))
    fcntl.ioctl(device, TUNSETOFFLOAD, TUN_F_CSUM | TUN_F_TSO4)  # Segments then come 64 KiB at a time.
    return device


def main(name: str, milliseconds: str) -> None:
    device, delay = open_device(name), float(milliseconds) / 1000
    in_flight: collections.deque[tuple[float, bytearray]] = collections.deque()
    while True:
        select.select([device], [], [], max(0, in_flight[0][0] - time.monotonic()) if in_flight else None)
        with contextlib.suppress(BlockingIOError):
            while packet := bytearray(os.read(device, 1 << 17)):
                if packet[IP_HEADER] >> 4 == 4:
                    packet[SOURCE], packet[DESTINATION] = packet[DESTINATION], packet[SOURCE]  # No checksum changes.
                    in_flight.append((time.monotonic() + delay, packet))
        while in_flight and in_flight[0][0] <= time.monotonic():
            os.write(device, in_flight.popleft()[1])


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
