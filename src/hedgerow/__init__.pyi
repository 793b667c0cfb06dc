# What `__init__.py` loads on first use, for type checkers and editors.

from hedgerow import lab as lab
from hedgerow import losses as losses
from hedgerow import rules as rules
from hedgerow.arrays.checks import check_rule as check_rule
from hedgerow.arrays.learner import Learner as Learner
from hedgerow.arrays.mixture import Mixture as Mixture
from hedgerow.arrays.replay import Run as Run
from hedgerow.arrays.replay import combine as combine
from hedgerow.arrays.replay import play as play
from hedgerow.combiner import Combiner as Combiner
from hedgerow.combiner import backtest as backtest
from hedgerow.errors import AlertError as AlertError
from hedgerow.errors import InputError as InputError
from hedgerow.evaluation import oracles as oracles
from hedgerow.hubs.ensemble import hub as hub
from hedgerow.hubs.result import HubResult as HubResult
from hedgerow.hubs.tables import read_hubverse as read_hubverse
from hedgerow.hubs.tables import write_hubverse as write_hubverse
from hedgerow.io.demo import demo_table as demo_table
from hedgerow.io.files import read_table as read_table
from hedgerow.io.files import write_table as write_table
from hedgerow.io.gathering import gather as gather
from hedgerow.io.long import from_long as from_long
from hedgerow.io.long import to_long as to_long
from hedgerow.problems import bandits as bandits
from hedgerow.problems import compression as compression
from hedgerow.problems import convex as convex
from hedgerow.problems import games as games
from hedgerow.problems import portfolio as portfolio
from hedgerow.problems import routes as routes
from hedgerow.report import charts as charts
from hedgerow.result import Result as Result

__version__: str
