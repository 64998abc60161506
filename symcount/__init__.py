from derivations.model import Model
from derivations.engine.derive import derive
from numeric.compiled import lambdify
from derivations.catalogue import catalogue
from derivations.language.from_sympy import call
from derivations.errors import *
