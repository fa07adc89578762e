from ddbdiag.analysis import subject_signals
from ddbdiag.analysis.signals import Catalogue

signal = Catalogue(subject_signals.signal)
