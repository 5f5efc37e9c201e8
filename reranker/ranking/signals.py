"""What can speak for or against a hit. A signal is 0 where nothing is known."""

from enum import IntEnum, auto


class Signal(IntEnum):
    ENGINE_SCORE = 0
    ENGINE_RANK = auto()
    ENGINE_LEAD = auto()
    TITLE_MATCH = auto()
    TITLE_ASKED = auto()
    QUERY_COVERED = auto()
    CONTENT_LENGTH = auto()
    UTWI = auto()
    FUZZY = auto()
    SAME_QUERY_VISITS = auto()
    # Each group's visits three ways, in this order: see `visits._judge`.
    SIMILAR_QUERY_VISITS = auto()
    SIMILAR_QUERY_RELEVANCE = auto()
    SIMILAR_QUERY_RATE = auto()
    TOPIC_VISITS = auto()
    TOPIC_RELEVANCE = auto()
    TOPIC_RATE = auto()
    TASK_VISITS = auto()
    TASK_RELEVANCE = auto()
    TASK_RATE = auto()
    ALL_VISITS = auto()
    ALL_RELEVANCE = auto()
    ALL_RATE = auto()
    ALL_LATELY = auto()
    OWN_VISITS = auto()
    OWN_REPEAT = auto()
    # In this order: see `content.measure_content`.
    LIKE_USEFUL_HITS = auto()
    LIKE_TOP_HITS = auto()
    LIKE_QUERY_READING = auto()
    LIKE_OWN_READING = auto()
    # These hold what the person has just done or has asked for. Past searches have neither, so they are not fitted.
    RECENT_VISITS = auto()
    SAVED_PROFILE = auto()


SIGNAL_COUNT = len(Signal)
