"""How `--help` looks: commands by topic, each with examples."""

from typing import Any

from typer.core import TyperGroup

TOPICS = {
    "Test a library": ["run", "ops", "check", "demo"],
    "Read the results": ["verdict", "runs", "report", "compare", "dashboard"],
    "Follow up a finding": ["findings", "repro", "bisect", "note", "waive", "waivers"],
    "Kernels and models": ["profile", "tune", "mutate", "coverage", "locate"],
    "A shared farm": ["serve", "worker", "submit", "status", "cancel", "prune"],
}


def examples(*commands: str) -> str:
    """A command's epilog. The backspace keeps its lines from being wrapped."""
    return "\n".join(["\b", "Examples:", *(f"  {command}" for command in commands)])


class ByTopic(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        listed = {name for names in TOPICS.values() for name in names}
        others = [name for name in self.commands if name not in listed]
        width = max(map(len, self.commands))
        for topic, names in (TOPICS | {"Other": others}).items():
            if names:
                with formatter.section(topic):
                    formatter.write_dl(
                        [(name.ljust(width), self.commands[name].get_short_help_str(200)) for name in names]
                    )
