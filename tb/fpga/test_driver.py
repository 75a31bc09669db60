"""Faults end in a message, never in a hang, and the next frame is right."""

from contextlib import closing
from dataclasses import replace

import pytest

from fpga.compiler import compile_model
from fpga.driver import CoreError, Driver
from fpga.links.verilator import VerilatorLink
from golden.errors import InputError
from hdl.descriptors import DESCRIPTOR_BYTES, Queue, encode, pack
from hdl.registers import COUNTERS, OFFSETS, Command
from tb.frames import assert_golden
from tb.networks import SMALL, random_network

PRESET = SMALL["wide"]
MODEL, X = random_network(3)
PROGRAM = compile_model(MODEL, PRESET)


@pytest.fixture
def link():
    with closing(VerilatorLink(PRESET)) as link:
        yield link


def assert_right(driver):
    assert_golden(MODEL, X, driver.run(X, PROGRAM.maps))


def altered(queue, change):
    fields = PROGRAM.descriptors[queue][0]
    return encode(queue, fields | change(fields))


@pytest.mark.parametrize(
    ("queue", "descriptor", "message"),
    [
        (Queue.COMPUTE, bytes(DESCRIPTOR_BYTES), "a descriptor in memory is corrupt"),
        (Queue.WEIGHTS, altered(Queue.WEIGHTS, lambda _: {"address": PROGRAM.size}), "outside the workspace"),
        (
            Queue.STORE,
            altered(
                Queue.STORE, lambda old: {"destination": old["destination"] | {"address": PROGRAM.origin}}
            ),
            "outside the workspace",
        ),
        (Queue.LOAD, altered(Queue.LOAD, lambda _: {"header": {"after": [0, 0, 1, 0]}}), "nothing moved"),
    ],
    ids=["blank", "read outside", "write to weights", "deadlock"],
)
def test_a_bad_descriptor_is_reported(link, queue, descriptor, message):
    driver = Driver(link, PROGRAM, timeout=3_000_000)
    good = link.read(PROGRAM.starts[queue], DESCRIPTOR_BYTES)
    link.write(PROGRAM.starts[queue], descriptor)
    with pytest.raises(CoreError, match=message):
        driver.run(X)
    link.write(PROGRAM.starts[queue], good)
    assert link.read(PROGRAM.origin, len(PROGRAM.image)) == PROGRAM.image
    assert_right(driver)


def test_a_frame_that_takes_too_long_is_aborted(link):
    with pytest.raises(CoreError, match="did not finish within 300 cycles"):
        Driver(link, PROGRAM, timeout=300).run(X)
    assert_right(Driver(link, PROGRAM))


def test_frames_repeat_exactly_and_their_trace_adds_up(link):
    driver = Driver(link, PROGRAM)
    driver.run(~X)
    first, second = driver.run(X), driver.run(X)
    assert first.counters == second.counters
    steps = [record["steps"] for record in driver.trace()]
    assert steps == sorted(steps)
    assert steps[0] < steps[-1] == PROGRAM.steps


def test_a_program_for_another_core_is_refused(link):
    with pytest.raises(InputError, match="not generated from the other preset"):
        Driver(link, compile_model(MODEL, replace(PRESET, name="other", kernel_words=128)))


def test_an_input_of_another_shape_is_refused(link):
    with pytest.raises(InputError, match="the model's input is"):
        Driver(link, PROGRAM).run(X[..., None])


@pytest.mark.parametrize(
    ("awaited", "blamed"),
    [
        ({Queue.WEIGHTS, Queue.LOAD, Queue.STORE}, "weight_stalls"),
        ({Queue.WEIGHTS, Queue.STORE}, "weight_stalls"),
        ({Queue.LOAD, Queue.STORE}, "load_stalls"),
        ({Queue.STORE}, "store_stalls"),
    ],
)
def test_a_stall_counts_for_the_first_queue_that_it_waits_for(link, awaited, blamed):
    driver = Driver(link, PROGRAM, timeout=5000)
    never = {"header": {"after": [60_000 * (queue in awaited) for queue in Queue]}}
    link.write(PROGRAM.starts[Queue.COMPUTE], altered(Queue.COMPUTE, lambda _: never))
    with pytest.raises(CoreError):
        driver.run(X)
    stalls = {name: link.read_register(OFFSETS[name]) for name in COUNTERS if name.endswith("_stalls")}
    assert stalls.pop(blamed) > 4500
    assert not any(stalls.values())


def test_a_start_while_busy_leaves_the_trace_alone(link):
    driver = Driver(link, PROGRAM)
    driver.run(X)
    undisturbed = [record["steps"] for record in driver.trace()]
    for cycles in (driver.trace()[0]["cycles"] + 20, 1_000_000):
        link.write_register(OFFSETS["command"], pack(Command, {"start": 1}))
        link.wait(cycles)
    assert [record["steps"] for record in driver.trace()] == undisturbed
