"""Runs a set-up from the manual with a model that calls one tool, and then repeats what the tool said."""

import asyncio
import json
import sys

from set_up import run

TOOL, ARGUMENTS = sys.argv[2], json.loads(sys.argv[3])


def for_openai_agents():
    from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

    repeat = ModelStep.respond(lambda call: [assistant_message(str(call.input[-1]["output"]))])
    return ScriptedModel([[function_call(TOOL, ARGUMENTS, call_id="1")], repeat])


def for_langgraph():
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult

    class Scripted(BaseChatModel):
        @property
        def _llm_type(self):
            return "scripted"

        def bind_tools(self, tools, **_):
            return self

        def _generate(self, messages, *_, **__):
            if messages[-1].type == "tool":
                message = AIMessage(str(messages[-1].content))
            else:
                message = AIMessage("", tool_calls=[{"name": TOOL, "args": ARGUMENTS, "id": "1"}])
            return ChatResult(generations=[ChatGeneration(message=message)])

    return Scripted()


def for_pydantic_ai():
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    def respond(messages, _):
        if len(messages) == 1:
            return ModelResponse(parts=[ToolCallPart(TOOL, ARGUMENTS)])
        return ModelResponse(parts=[TextPart(str(messages[-1].parts[0].content))])

    return FunctionModel(respond)


MODELS = {"openai-agents": for_openai_agents, "LangGraph": for_langgraph, "pydantic-ai": for_pydantic_ai}
print(asyncio.run(run(MODELS[sys.argv[1]](), "Do it.")))
