"""Say in plain words what a ranking shows, what it rests on, and what it cannot show."""

import math
from collections.abc import Sequence

from vidrep.report.grounds import GROUNDS
from vidrep.report.ranking import FLOOR, WORTH, Ranking

IN_TIME = (
    "There are too few recordings to hold whole ones out, so a distractor that lasts through one "
    "goes unnoticed."
)
MOST_ASKED = 5  # times the episodes that are labelled now


def verdict(ranking: Ranking, split_in_time: bool = False, to_label: Sequence[str] = ()) -> str:
    """Say in plain words what the ranking shows, and what it cannot."""
    best, leaders = next(iter(ranking.scores)), ranking.leaders
    _, grounds, limit = GROUNDS[ranking.evidence]
    bare = ranking.evidence == "video"
    if bare and max(ranking.scores[best].values) <= 0:
        finding = "No encoder predicted better than the mean frame, so this order says nothing."
    elif ranking.margin is None:
        finding = f"With {best}, {grounds}. One seed cannot tell that from chance."
    elif FLOOR in leaders:
        finding = f"No objective was shown to beat an untrained encoder. {_tie(ranking, to_label)}"
    elif len(leaders) > 1:
        finding = f"It is a tie between {_listed(leaders)}: with these, {grounds}."
        finding += f" {_tie(ranking, to_label)}"
    else:
        opening = f"Try {best} first" if bare else f"Use {best}"
        finding = f"{opening}: with it, {grounds}."
    # Bare video can rate an encoder low for leaving out a distractor that all recordings have.
    worse = [name for name in ranking.scores if ranking.beats(FLOOR, name) and not bare]
    warning = f"Avoid {_listed(worse)}, which did worse than no training." if worse else ""
    caveat = IN_TIME if split_in_time and ranking.evidence != "rl" else ""
    return " ".join(filter(None, (finding, warning, _grounding(ranking), limit, caveat)))


def doubted(ranking: Ranking) -> str | None:
    """Return the objective whose tie with the best is for lack of evidence, if there is one."""
    best, *others = ranking.leaders
    rivals = [FLOOR] if FLOOR in others else others
    return next((name for name in rivals if not ranking.alike(best, name)), None)


def _tie(ranking: Ranking, to_label: Sequence[str]) -> str:
    """Tell a difference that is too small to matter from one that was too hard to measure."""
    best, rival = ranking.leaders[0], doubted(ranking)
    if rival is None:
        return "The evidence is enough to say that any difference is too small to matter."
    lead = ranking.lead(best, rival)
    size = f": {best} leads {rival} by {lead.size:.3g}, and chance could give {lead.margin:.2g}"
    words = "That is too little evidence, and not proof that they are alike"
    words += f"{size}." if math.isfinite(lead.margin) else "."
    if not ranking.blocks:
        return f"{words} More seeds would narrow that."
    # An interval narrows with the square root of the episodes.
    factor = min(MOST_ASKED, (lead.margin / max(lead.size, WORTH * ranking.scale)) ** 2)
    more = max(2, math.ceil((factor - 1) * ranking.episodes[FLOOR]))
    first = f", first those least like the labelled ones: {_listed(to_label)}" if to_label else ""
    return f"{words} Label about {more} more episodes{first}."


def _grounding(ranking: Ranking) -> str:
    if not ranking.episodes:
        return ""
    most = max(ranking.episodes.values())
    fewer = [f"{count:,} for {name}" for name, count in ranking.episodes.items() if count < most]
    how = "cross-validated" if ranking.blocks else "held-out"
    words = f"Each seed's score rests on {most:,} {how} episode{'s' * (most > 1)}"
    return f"{words}, but on {_listed(fewer)}, as training saw the rest." if fewer else f"{words}."


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
