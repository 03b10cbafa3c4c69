"""A visitor without a browser, who speaks Streamlit's protocol. Thirty browsers would measure the browsers."""

import time
from dataclasses import dataclass, field
from typing import Any

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.proto.WidgetStates_pb2 import WidgetState
from websockets.asyncio.client import ClientConnection


@dataclass
class Visitor:
    connection: ClientConnection
    address: str = ""
    elements: list[Any] = field(default_factory=list)  # of the screen as it stands
    _page: str = ""

    async def open(self, address: str) -> float:
        """Like each action, it gives the seconds until the server had sent the whole screen."""
        self.address = address
        return await self._act()

    async def enter(self, code: str) -> float:
        typed = WidgetState(id=self.of_kind("text_input")[0].id, string_value=code)
        return await self._act(typed, WidgetState(id=self._button("Enter"), trigger_value=True))

    async def press(self, label: str) -> float:
        return await self._act(WidgetState(id=self._button(label), trigger_value=True))

    async def choose(self, label: str) -> float:
        chosen = WidgetState(id=self.of_kind("button_group")[0].id)
        chosen.string_array_value.data.append(label)
        return await self._act(chosen)

    def of_kind(self, kind: str) -> list[Any]:
        return [getattr(each, kind) for each in self.elements if each.WhichOneof("type") == kind]

    def text(self) -> str:
        return "\n".join(each.body for kind in ("heading", "markdown") for each in self.of_kind(kind))

    def _button(self, label: str) -> str:
        return str(next(each.id for each in self.of_kind("button") if each.label == label))

    async def _act(self, *widgets: WidgetState) -> float:
        asked = BackMsg()
        state = asked.rerun_script
        state.query_string, state.page_name, state.page_script_hash = self.address, "lessons", self._page
        state.widget_states.widgets.extend(widgets)
        start = time.perf_counter()
        await self.connection.send(asked.SerializeToString())
        while True:
            message = ForwardMsg.FromString(await self.connection.recv(decode=False))
            kind = message.WhichOneof("type")
            if kind == "new_session":
                self.elements = []
            elif kind == "navigation":
                self._page = message.navigation.page_script_hash
            elif kind == "delta" and message.delta.HasField("new_element"):
                self.elements.append(message.delta.new_element)
            elif kind == "script_finished" and message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN:
                break
        if failures := [each.message for each in self.of_kind("exception")] + [it.body for it in self.of_kind("alert")]:
            raise RuntimeError(f"At {self.address}: {failures}")
        return time.perf_counter() - start
