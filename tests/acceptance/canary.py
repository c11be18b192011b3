"""A key, and a project that keeps all that its commands print and write, to be searched for that key."""

from tests.helpers.commands import commands

KEY = "sk-Zq7Wx4Yv9Tb2-Ur5Sp8Qn3"
PIECES = [KEY[:9], KEY[9:17], KEY[17:]]
STAND_IN = "${AGENT_KEY}"
HEADERS = {"Authorization": f"Bearer {STAND_IN}"}
REPORTS = ("--junit", "r.xml", "--markdown", "r.md", "--html", "r.html")


def parts_of_the_key(text):
    return [part for start in range(len(KEY) - 7) if (part := KEY[start : start + 8]) in text]


class Watched:
    def __init__(self, project):
        self.project = project
        self.commands = set()
        self.seen = {}
        self._known = commands()

    def note(self, name, text):
        self.seen[name] = self.seen.get(name, "") + text

    def ran(self, words, printed):
        said = " ".join(map(str, words))
        self.commands |= {name for name in self._known if f"{said} ".startswith(f"{name} ")}
        self.note(said, printed)
        for path in self.project.folder.glob("r.*"):
            self.note(f"{path.name} of {said}", path.read_text(encoding="utf-8"))
            path.unlink()
        # A later command could overwrite the journal.
        self.note("the store", self.project.stored_bytes().decode("latin-1"))

    def vigilo(self, *words, code=0):
        outcome = self.project.vigilo(*words)
        self.ran(words, outcome.out + outcome.err)
        assert outcome.code == code, outcome.out + outcome.err
        return outcome

    def read_back(self, run="latest", *, cases=()):
        """Runs the commands that show a run, and gives its executions."""
        for form in ((), ("--json",)):
            for command in ("status", "results", "export"):
                self.vigilo("run", command, run, *form)
            for case in cases:
                self.vigilo("run", "results", run, "--case", case, *form)
        self.vigilo("run", "report", run, *REPORTS)
        return self.project.executions(run)

    def leaks(self):
        """Gives the text around the first part of the key in each place that has one."""
        found = {name: text.find(parts[0]) for name, text in self.seen.items() if (parts := parts_of_the_key(text))}
        return {name: self.seen[name][max(at - 150, 0) : at + 60] for name, at in found.items()}
