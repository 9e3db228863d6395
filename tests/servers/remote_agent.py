"""A stock Pydantic AI agent behind AG-UI. It knows nothing of Bothy.

    python remote_agent.py MODEL_URL

It prints its address, and ends when its stdin closes.
"""

import os
import socket
import sys
import threading

import uvicorn
from pydantic_ai import Agent, DeferredToolRequests
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.ui.ag_ui import AGUIAdapter
from starlette.applications import Starlette
from starlette.routing import Route

provider = OpenAIProvider(base_url=sys.argv[1], api_key="none")
agent = Agent(
    OpenAIChatModel("scripted", provider=provider),
    output_type=[str, DeferredToolRequests],
)


@agent.tool_plain
def weather(city: str) -> str:
    """Tells the weather."""
    return f"sunny in {city}"


@agent.tool_plain(requires_approval=True)
def launch(rocket: str) -> str:
    """Launches a rocket, once the user agrees."""
    return f"launched {rocket}"


async def run(request):
    return await AGUIAdapter.dispatch_request(
        request, agent=agent, manage_system_prompt="client"
    )


def exit_with_stdin():
    sys.stdin.read()
    os._exit(0)


listener = socket.create_server(("127.0.0.1", 0))
print(f"http://127.0.0.1:{listener.getsockname()[1]}/", flush=True)
threading.Thread(target=exit_with_stdin, daemon=True).start()
app = Starlette(routes=[Route("/", run, methods=["POST"])])
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
