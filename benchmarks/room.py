"""Load-tests one server with 30 loopback clients: `python -m benchmarks.room [MINUTES] [--think SECONDS]`.

Thirty browsers would compete with the server for the CPU, so each client uses Streamlit's WebSocket protocol
directly. An update is timed from the rerun request to the `script_finished` message.
"""

import argparse
import asyncio
import json
import random
import secrets
import time
from collections.abc import Callable
from statistics import median, quantiles
from typing import Any

import psutil
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.proto.WidgetStates_pb2 import WidgetState
from websockets.asyncio.client import ClientConnection, connect
from websockets.typing import Subprotocol

from pages.components.bound_widgets import REVISION_SEPARATOR
from pages.views.trial.controls import RATE_OPTIONS
from tests.support.servers import ROOM_COMMAND, Server, serve_app

CLIENT_COUNT = 30


class Client:
    """One simulated visitor of the Trial page."""

    def __init__(self, server: Server, seed: int) -> None:
        self.stream_url = server.url.replace("http", "ws") + "/_stcore/stream"
        self.headers = {"Cookie": f"agl_visitor={secrets.token_hex(16)}"}
        self.random = random.Random(seed)
        self.widget_ids: dict[str, str] = {}
        self.socket: ClientConnection | None = None

    async def open_page(self, query: str = "") -> float:
        """Start a new session, and return the seconds that its first run takes."""
        if self.socket:
            await self.socket.close()
        self.socket = await connect(
            self.stream_url,
            subprotocols=[Subprotocol("streamlit")],
            additional_headers=self.headers,
            max_size=None,
            open_timeout=60,  # The port opens before the server has imported the app.
        )
        return await self.rerun_script(query=query)

    async def rerun_script(self, *changes: WidgetState, query: str = "") -> float:
        """Request a rerun with `changes`, and return the seconds until it has finished."""
        assert self.socket
        request, start_time, has_player = BackMsg(), time.perf_counter(), False
        request.rerun_script.query_string = query
        components = [
            WidgetState(id=self.widget_ids[key], json_value="{}") for key in ("gallery", "player") if changes
        ]
        request.rerun_script.widget_states.widgets.extend([*components, *changes])
        await self.socket.send(request.SerializeToString())
        while not (reply := ForwardMsg.FromString(await self.socket.recv(decode=False))).HasField(
            "script_finished"
        ):
            element = reply.delta.new_element
            if (kind := element.WhichOneof("type")) == "exception":
                raise RuntimeError(f"The page raised an exception: {element.exception.message}")
            if kind and (widget_id := getattr(getattr(element, kind), "id", "")):
                key = widget_id.split("-", 2)[-1].partition(REVISION_SEPARATOR)[0]
                self.widget_ids[key] = widget_id
                has_player |= key == "player"
        if not has_player:
            raise RuntimeError(f"The rerun with {changes} sent no player.")
        return time.perf_counter() - start_time

    def make_edit(self, key: str, **value: Any) -> WidgetState:
        return WidgetState(id=self.widget_ids[key], **value)

    def make_click(self, key: str, name: str, value: object) -> WidgetState:
        events = json.dumps([{"event": name, "value": value}])
        return WidgetState(
            id=f"$$STREAMLIT_INTERNAL_KEY_{self.widget_ids[key]}__events", json_trigger_value=events
        )

    def sample_change(self) -> WidgetState:
        choice, randrange = self.random.choice, self.random.randrange
        weighted_actions: list[tuple[int, Callable[[], WidgetState]]] = [
            (45, lambda: self.make_click("gallery", "sample", str(randrange(5000)))),
            (10, lambda: self.make_click("gallery", "page", str(randrange(20)))),
            (10, lambda: self.make_click("player", "attend", {"panel": 0, "name": str(randrange(10))})),
            (
                10,
                lambda: self.make_edit(
                    "rule", string_array_value={"data": [choice(["approx", "heb", "wg"])]}
                ),
            ),
            (
                10,
                lambda: self.make_edit(
                    "attention_rate", string_array_value={"data": [f"{choice(RATE_OPTIONS[3:12]):g}"]}
                ),
            ),
            (
                7,
                lambda: self.make_edit(
                    "span", double_array_value={"data": [choice([1, 5, 10, 20, 20, 20, 30, 50, 100])]}
                ),
            ),
            (4, lambda: self.make_edit("magnify", bool_value=choice([True, False]))),
            (4, lambda: self.make_edit("compare", bool_value=choice([True, False, False]))),
        ]
        return self.random.choices(
            [action for _, action in weighted_actions], [weight for weight, _ in weighted_actions]
        )[0]()

    async def run_until(self, deadline: float, think_seconds: float, times: list[float]) -> None:
        """Make random changes, `think_seconds` apart on average, and append each one's latency to `times`."""
        while time.monotonic() + (delay := self.random.expovariate(1 / think_seconds)) < deadline:
            await asyncio.sleep(delay)
            should_reload = self.random.random() < 0.02
            times.append(
                await (self.open_page() if should_reload else self.rerun_script(self.sample_change()))
            )


def format_times(times: list[float]) -> str:
    fast_fraction = sum(seconds < 1 for seconds in times) / len(times)
    statistics = f"median {median(times):.2f} s, 95th percentile {quantiles(times, n=20)[-1]:.2f}"
    return f"{fast_fraction:.1%} of {len(times):,} within a second; {statistics}, worst {max(times):.2f}"


async def run_load_test(server: Server, minutes: int, think_seconds: float) -> None:
    process = psutil.Process(server.pid)
    await Client(server, CLIENT_COUNT).open_page()  # Warms the server's caches, as a teacher's visit would.
    clients = [Client(server, seed) for seed in range(CLIENT_COUNT)]
    page_loads = (client.open_page() for client in clients)
    print("all open the app at once:  ", format_times(await asyncio.gather(*page_loads)))
    clicks = (client.rerun_script(client.make_click("gallery", "sample", "521")) for client in clients)
    print("all click one digit at once:", format_times(await asyncio.gather(*clicks)))

    times: list[float] = []
    deadline, initial_cpu_seconds = time.monotonic() + 60 * minutes, sum(process.cpu_times()[:2])
    client_tasks = asyncio.gather(*(client.run_until(deadline, think_seconds, times) for client in clients))
    peaks = []
    for _ in range(minutes):
        sizes = [await asyncio.sleep(1, process.memory_info().rss) for _ in range(60)]
        peaks.append(f"{max(sizes) / 1e9:.2f}")
    await client_tasks
    print("each on their own:         ", format_times(times))
    cpu_seconds = sum(process.cpu_times()[:2]) - initial_cpu_seconds
    print(f"processor time an update:   {1000 * cpu_seconds / len(times):.0f} ms")
    print("peak memory by minute, GB:  ", *peaks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minutes", type=int, nargs="?", default=10)
    parser.add_argument("--think", type=float, default=8, help="mean seconds between a client's changes")
    options = parser.parse_args()
    with serve_app(ROOM_COMMAND) as server:
        asyncio.run(run_load_test(server, options.minutes, options.think))


if __name__ == "__main__":
    main()
