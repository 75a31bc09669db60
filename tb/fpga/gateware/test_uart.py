"""What the simulated board's host never sends."""

import pytest
from amaranth.sim import Simulator

from fpga.gateware.uart import UartReceiver, rate_for

BIT_CYCLES = 8


def framed(byte, stop=1):
    """The line's level in each cycle. Data bits are right only in their middle half."""
    bits = (byte >> n & 1 for n in range(8))
    data = [bit ^ (not 2 <= cycle < 6) for bit in bits for cycle in range(BIT_CYCLES)]
    return [0] * BIT_CYCLES + data + [stop] * BIT_CYCLES


@pytest.mark.parametrize("noise", [[0, 0, 1, 1], framed(0x33, stop=0)], ids=["a glitch", "no stop bit"])
def test_noise_gives_no_byte_and_spares_the_next(noise):
    receiver, heard = UartReceiver(), []
    idle = [1] * 2 * BIT_CYCLES

    async def line(context):
        context.set(receiver.rate, rate_for(BIT_CYCLES))
        for level in (*idle, *noise, *idle, *framed(0xA5), *idle * 6):
            context.set(receiver.line, level)
            await context.tick()
            heard.extend([context.get(receiver.byte)] * context.get(receiver.valid))

    simulator = Simulator(receiver)
    simulator.add_clock(1e-8)
    simulator.add_testbench(line)
    simulator.run()
    assert heard == [0xA5]
