"""Where in a text a secret could be, so that the slow patterns are tried only there.

A cue is a quick pattern, in lower case, that every secret of its kind holds. A kind that is not
listed is looked for everywhere.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable

_ASSIGNED = r"""(?:key|pwd?|pass(?:word)?|token)["']?\]?[ =:>]+["']?[a-z0-9_-]{24}"""

CUES = {
    "Anthropic key": ("sk-ant-",),
    "Artifactory Credentials": ("a(?:kc|p[0-9a-f])[a-z0-9]{8}",),
    "AWS Access Key": ("a(?:3t|bia|cca|kia|sia|ws)",),
    "Azure Storage Account access key": ("accountkey=",),
    "Basic Auth Credentials": ("://",),
    "Bearer token": ("bearer ",),
    "Cloudant Credentials": (_ASSIGNED, "://"),
    "Discord Bot Token": (r"\.[\w-]{6}\.[\w-]{27}",),
    "GitHub token": ("github_pat_",),
    "GitHub Token": ("gh[pousr]_",),
    "GitLab Token": ("gl[a-z]{2,5}-", "gr1348941"),
    "Google API key": ("aiza",),
    "IBM Cloud IAM Key": (_ASSIGNED,),
    "IBM COS HMAC Credentials": (_ASSIGNED,),
    "JSON Web Token": ("eyj",),
    "Mailchimp Access Key": ("-us[0-9]",),
    "NPM tokens": (":_authtoken=",),
    "OpenAI Token": ("t3blbkfj",),
    "Private Key": (" private key", "putty-user-key"),
    "PyPI Token": ("pypi-age",),
    "SendGrid API Key": (r"sg\.",),
    "Slack Token": ("xox.-", "://"),
    "SoftLayer Credentials": (_ASSIGNED, "://"),
    "Square OAuth Secret": ("sq0csp-",),
    "Stripe Access Key": ("k_live_",),
    "Telegram Bot Token": (":[a-z0-9_-]{35}",),
    "Twilio API Key": ("ac[a-z0-9]{32}", "sk[a-z0-9]{32}"),
}


class Cues:
    def __init__(self, text: str) -> None:
        # Lowering some characters beyond Latin-1 would change the text's length.
        self.lowered = text.encode("latin-1", "replace").decode("latin-1").lower()
        self._spans: dict[str, list[tuple[int, int]]] = {}

    def windows(self, kind: str, step: int) -> Iterable[int]:
        """The start of each stretch of two steps that could hold a secret of this kind."""
        if kind not in CUES:
            return range(0, len(self.lowered), step)
        spans = (span for cue in CUES[kind] for span in self._find(cue))
        firsts = ((max(start // step - 1, 0) * step, end) for start, end in spans)
        return sorted({start for first, end in firsts for start in range(first, end, step)})

    def touches(self, cue: str, start: int, end: int) -> bool:
        spans = self._find(cue)
        following = bisect_right(spans, start, key=lambda span: span[1])
        return following < len(spans) and spans[following][0] < end

    def _find(self, cue: str) -> list[tuple[int, int]]:
        if cue not in self._spans:
            self._spans[cue] = [match.span() for match in re.finditer(cue, self.lowered)]
        return self._spans[cue]
