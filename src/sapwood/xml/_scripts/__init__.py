"""BehaviorTree.CPP's script language."""
