"""The owner's terminal shows the server's faults, and not the pages that were closed."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
import zmq
from tornado.websocket import WebSocketClosedError
from zmq.eventloop.zmqstream import ZMQStream

from crowdlab.serve.server import ignore_hang_ups


async def relay_a_message_that_raises(error):
    arrived = asyncio.Event()

    def send_to_page(message):
        arrived.set()
        raise error

    with zmq.Context() as context, context.socket(zmq.PAIR) as kernel:
        kernel.bind("inproc://kernel")
        stream = ZMQStream(context.socket(zmq.PAIR))
        stream.connect("inproc://kernel")
        stream.on_recv(send_to_page)
        kernel.send(b"saved")
        await arrived.wait()
        stream.close()


@pytest.mark.parametrize("error, logged", [(WebSocketClosedError, False), (ValueError, True)])
def test_only_a_hang_up_is_left_out_of_the_log(error, logged, caplog):
    ignore_hang_ups()
    with ThreadPoolExecutor(1) as thread:  # Playwright may be running a loop in the main thread
        thread.submit(asyncio.run, relay_a_message_that_raises(error)).result()
    assert ("Traceback" in caplog.text) == logged
